/* Puts an engine under the process's writer, for `python -m profconcat`. */
#pragma once

#include <Python.h>

/* The functions that profconcat/_trace.pyi describes. */
extern PyMethodDef pc_periodic_dump_functions[];
