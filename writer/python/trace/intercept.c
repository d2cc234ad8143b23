#include "writer/python/trace/intercept.h"

#if PY_VERSION_HEX < 0x030B0000
static void PyThreadState_EnterTracing(PyThreadState *state) {
    state->tracing++;
}

static void PyThreadState_LeaveTracing(PyThreadState *state) {
    state->tracing--;
}
#endif

PyObject *pc_call_unseen(PyObject *function, PyObject *const *args, size_t count) {
    PyThreadState *state = PyThreadState_Get();
    PyThreadState_EnterTracing(state);
    PyObject *result = PyObject_Vectorcall(function, args, count, NULL);
    PyThreadState_LeaveTracing(state);
    return result;
}

void pc_call_back(PyObject *function, PyObject *const *args, size_t count) {
    PyObject *result = pc_call_unseen(function, args, count);
    if (!result)
        PyErr_WriteUnraisable(function);
    Py_XDECREF(result);
}

bool pc_is_unseen(void) {
    return PyThreadState_Get()->tracing;
}

/* Levels that count towards the recursion limit, and towards the fixed one for C code. */
typedef struct {
    int python, c;
} depth;

static depth depth_of(PyThreadState *state) {
#if PY_VERSION_HEX < 0x030B0000
    return (depth){state->recursion_depth};
#elif PY_VERSION_HEX < 0x030C0000
    return (depth){state->recursion_limit - state->recursion_remaining};
#else
    depth levels = {state->py_recursion_limit - state->py_recursion_remaining};
#if PY_VERSION_HEX < 0x030E0000
    /* That limit differs between patch releases, so the headers' value may be wrong. */
    PyThreadState *fresh = PyThreadState_New(state->interp);
    if (fresh) {
        levels.c = fresh->c_recursion_remaining - state->c_recursion_remaining;
        PyThreadState_Clear(fresh);
        PyThreadState_Delete(fresh);
    }
#endif
    return levels;
#endif
}

static void add_depth(PyThreadState *state, depth levels) {
#if PY_VERSION_HEX < 0x030B0000
    state->recursion_depth += levels.python;
#elif PY_VERSION_HEX < 0x030C0000
    state->recursion_remaining -= levels.python;
#else
    state->py_recursion_remaining -= levels.python;
#if PY_VERSION_HEX < 0x030E0000
    state->c_recursion_remaining -= levels.c;
#endif
#endif
}

#if PY_VERSION_HEX < 0x030F0000
#define EMPTY_STACK(state) NULL
#else
#define EMPTY_STACK(state) ((state)->base_frame)
#endif

/* A free-threaded Python does not count a frame's references to code, functions and modules. Its
 * collector finds them on the stack, so it would free those of the frames that we hide. */
static PyObject *list_what_frames_use(void) {
    PyObject *used = PyList_New(0);
#ifdef Py_GIL_DISABLED
    PyFrameObject *frame = PyThreadState_GetFrame(PyThreadState_Get());
    while (used && frame) {
        PyObject *locals = PyFrame_GetLocals(frame);
        PyObject *values = locals ? PyMapping_Values(locals) : NULL;
        PyObject *entry =
            Py_BuildValue("NNN", values, PyFrame_GetCode(frame), PyFrame_GetGlobals(frame));
        if (!entry || PyList_Append(used, entry) < 0)
            Py_CLEAR(used);
        Py_XDECREF(locals);
        Py_XDECREF(entry);
        Py_SETREF(frame, PyFrame_GetBack(frame));
    }
    Py_XDECREF(frame);
#endif
    return used;
}

PyObject *pc_call_as_outermost(PyObject *function, PyObject *const *args, size_t count) {
    PyObject *used = list_what_frames_use();
    if (!used)
        return NULL;
    PyThreadState *state = PyThreadState_Get();
    depth ours = depth_of(state);
    add_depth(state, (depth){-ours.python, -ours.c});
#ifdef PC_INNERMOST_FRAME
    void *frame = PC_INNERMOST_FRAME(state);
    PC_INNERMOST_FRAME(state) = EMPTY_STACK(state);
#endif
    /* The built-in exec would take a level of its own. */
    PyObject *result = PyCode_Check(function) && count == 1 && PyDict_Check(args[0])
                           ? PyEval_EvalCode(function, args[0], args[0])
                           : PyObject_Vectorcall(function, args, count, NULL);
#ifdef PC_INNERMOST_FRAME
    PC_INNERMOST_FRAME(state) = frame;
#endif
    add_depth(state, ours);
    Py_DECREF(used);
    return result;
}

void pc_replace_builtin(pc_builtin_replacement *record, const char *module, const char *name,
                        int flags, PyCFunction replacement) {
    if (record->original)
        return;
    PyObject *home = PyDict_GetItemString(PyImport_GetModuleDict(), module);
    PyObject *found =
        home && PyModule_Check(home) ? PyDict_GetItemString(PyModule_GetDict(home), name) : NULL;
    if (!found || !PyCFunction_Check(found) || PyCFunction_GET_FLAGS(found) != flags)
        return;
    PyCFunctionObject *builtin = (PyCFunctionObject *)found;
    *record = (pc_builtin_replacement){*builtin->m_ml, builtin->m_ml->ml_meth};
    record->method.ml_meth = replacement;
    builtin->m_ml = &record->method;
}

typedef struct {
    PyObject *callback;
    char event[];
} listener;

static int call_listener(const char *event, PyObject *args, void *context) {
    const listener *self = context;
    if (*event != *self->event || strcmp(event, self->event) != 0 || !Py_IsInitialized() ||
        PyInterpreterState_Get() != PyInterpreterState_Main())
        return 0;
    PyObject *result =
        pc_call_unseen(self->callback, PySequence_Fast_ITEMS(args), (size_t)PyTuple_GET_SIZE(args));
    Py_XDECREF(result);
    return result ? 0 : -1; /* it may be the program's KeyboardInterrupt */
}

bool pc_listen(const char *event, PyObject *callback) {
    size_t size = strlen(event) + 1;
    listener *self = malloc(sizeof *self + size);
    if (!self)
        return PyErr_NoMemory();
    Py_INCREF(callback);
    self->callback = callback;
    memcpy(self->event, event, size);
    return PySys_AddAuditHook(call_listener, self) == 0;
}
