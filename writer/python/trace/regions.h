/* Offers counters.h to profconcat/_regions.py, as the function add_to_counter and the class Clock.
 */
#pragma once

#include <Python.h>

#include <stdbool.h>

/* False with an exception. */
bool pc_regions_add(PyObject *module);
/* Forgets what the parent counted, and stops the clocks of the threads that the fork has ended. */
void pc_regions_restart_in_child(void);
