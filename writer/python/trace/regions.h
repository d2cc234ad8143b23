/* What profconcat/_regions.py needs of tallies.h: the function tally and the class Clock. */
#pragma once

#include <Python.h>

#include <stdbool.h>

/* False with an exception. */
bool pc_regions_add(PyObject *module);
/* Forgets what the parent counted, and stops the clocks of the threads that the fork has ended. */
void pc_regions_restart_in_child(void);
