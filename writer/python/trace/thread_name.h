/* Finds the name that Python's `threading` has for the calling thread. */
#pragma once

#include <Python.h>

#include <stdbool.h>

/* Needs the GIL, and sets no exception. False, with `name` as it was, if there is none yet. */
bool pc_python_thread_name(char *name, size_t size);
