/* Gives each function the key that cProfile gives it. Keys are never freed, so they can be read
 * without the GIL; making one needs it, and may run Python code. */
#pragma once

#include <Python.h>

#include "writer/python/trace/thread_stats.h"

/* Code in `folder` is this package's own. `before_free` is told of any code that has had a key and
 * is about to be freed. */
bool pc_function_keys_init(PyObject *folder, void (*before_free)(const void *code));

/* These give NULL for what no profile shows, and if memory ran out. They set no exception. */

pc_function_key pc_function_key_of_code(PyCodeObject *code);
/* `self` and `module` are as a PyCFunctionObject has them, and may be NULL. */
pc_function_key pc_function_key_of_builtin(const PyMethodDef *method, PyObject *self,
                                           PyObject *module);
/* The key of a built-in with this name. Takes over `name`, which may be NULL. */
pc_function_key pc_function_key_of_name(PyObject *name);

/* Keeps a table of this extension's functions out of every profile. */
bool pc_function_keys_hide(const PyMethodDef *methods);

void pc_function_key_split(pc_function_key function_key, pc_bytes *file, int64_t *line,
                           pc_bytes *name);
