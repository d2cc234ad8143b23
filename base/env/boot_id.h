/* Tells one running kernel from all others, whatever its host is called. */
#pragma once

#include <stdint.h>

/* A hash of the boot id; 0 if that is unknown. */
uint64_t pc_boot_id(void);
