/* Lets profconcat/_follow.py change the environment of the commands that a program starts. */
#pragma once

#include <Python.h>

/* The functions that profconcat/_trace.pyi describes. */
extern PyMethodDef pc_spawn_hook_functions[];
