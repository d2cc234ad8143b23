/* The machine that this process runs on. */
#pragma once

#include <stddef.h>

/* This machine's name, in `name`, which is returned. */
enum { PC_HOST_NAME_SIZE = 256 };
const char *pc_host_name(char name[PC_HOST_NAME_SIZE]);
/* How many CPUs this process may run on. */
size_t pc_cpu_count(void);
