/* Finds the peer and the tag in the arguments of one of mpi4py's blocking calls. */
#pragma once

#include "writer/python/trace/threads.h"

typedef struct pc_message_layout pc_message_layout;

/* Where the method of that class and name has them; NULL if it has none. */
const pc_message_layout *pc_message_layout_of(const char *class_name, PyObject *name);
/* `module` is mpi4py.MPI. `args` begin with the communicator, and `keywords` is a dict, or a tuple
 * of the names of the arguments that follow them, or NULL. Needs the GIL, and sets no exception. */
pc_mpi_message pc_message_of_call(const pc_message_layout *layout, PyObject *module,
                                  PyObject *const *args, size_t count, PyObject *keywords);
