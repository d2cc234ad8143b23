/* Hooks into the interpreter in ways that the program cannot see: no object is replaced, and no
 * frame is added. All of it needs the GIL. */
#pragma once

#include <Python.h>

#include <stdbool.h>

/* The field is private, so with a release that was not tried we do without it. */
#if PY_VERSION_HEX < 0x030B0000
#define PC_INNERMOST_FRAME(state) ((state)->frame)
#elif PY_VERSION_HEX < 0x030D0000
#define PC_INNERMOST_FRAME(state) ((state)->cframe->current_frame)
#elif PY_VERSION_HEX < 0x03100000
#define PC_INNERMOST_FRAME(state) ((state)->current_frame)
#endif

/* Calls a function with every profiler and debugger of this thread paused. */
PyObject *pc_call_unseen(PyObject *function, PyObject *const *args, size_t count);
/* The same for callbacks whose result nobody takes. An exception is printed, and cleared. */
void pc_call_back(PyObject *function, PyObject *const *args, size_t count);

/* Whether this thread is inside such a call, or inside a profiler's callback. */
bool pc_is_unseen(void);

/* Calls a function, or runs a code object with its globals as the one argument, as if no frame lay
 * below it. No walk of the stack finds ours, and they do not count towards the recursion limit. */
PyObject *pc_call_as_outermost(PyObject *function, PyObject *const *args, size_t count);

typedef struct {
    PyMethodDef method;
    PyCFunction original; /* NULL until replaced */
} pc_builtin_replacement;

/* Makes the built-in function `module.name` run `replacement`, provided that it has these `flags`
 * and is not replaced yet. `record` must last for good. */
void pc_replace_builtin(pc_builtin_replacement *record, const char *module, const char *name,
                        int flags, PyCFunction replacement);

/* Has `callback` called with the arguments of every audit event of that name. Unlike a hook of
 * sys.addaudithook, it costs the other events next to nothing. False with an exception. */
bool pc_listen(const char *event, PyObject *callback);
