/* Keeps two copies of the writer in one process from taking the same file, as Python's and that of
 * a C library with regions would. They share no symbol, so a claim is the name of a mapping. */
#pragma once

#include <stdbool.h>

/* False if another copy has claimed `path`, here or before a fork. A claim lasts until an exec. */
bool pc_lock_output(const char *path);
