/* From Python 3.12 several tools can monitor at once. Ours takes a number that has no appointed
 * use, so cProfile, debuggers and sys.setprofile work beside it. */
#include "writer/python/trace/hook.h"

#include <stddef.h>

enum {
    NO_TOOL = -1,
    /* Switching the events makes the interpreter rewrite all code that runs, and it allows only so
     * many switches. So they stay on for this many after the last stop, in case of a start. */
    IDLE_EVENTS = 10000,
};

static PyObject *monitoring;
static int tool = NO_TOOL;
static unsigned idle_events;

static bool call_monitoring(const char *function, const char *format, ...) {
    va_list values;
    va_start(values, format);
    PyObject *args = Py_VaBuildValue(format, values);
    va_end(values);
    PyObject *callable = args ? PyObject_GetAttrString(monitoring, function) : NULL;
    PyObject *result = callable ? PyObject_Call(callable, args, NULL) : NULL;
    Py_XDECREF(args);
    Py_XDECREF(callable);
    Py_XDECREF(result);
    return result;
}

static void release_tool(void) {
    int released = tool;
    tool = NO_TOOL;
    if (released != NO_TOOL && !(call_monitoring("set_events", "(ii)", released, 0) &&
                                 call_monitoring("free_tool_id", "(i)", released)))
        PyErr_Clear();
}

/* NULL unless some tracer follows this thread now. */
static inline pc_traced_thread *traced_thread(void) {
    if (!pc_open_starts) {
        if (++idle_events > IDLE_EVENTS)
            release_tool();
        return NULL;
    }
    pc_traced_thread *thread = pc_thread_current();
    return pc_thread_is_traced(thread) ? thread : NULL;
}

/* The arguments are the code and an offset, and for calls the callable and its first argument. */
enum { CODE, OFFSET, CALLABLE, FIRST_ARGUMENT };

static inline void on_start(pc_traced_thread *thread, PyObject *const *args) {
    pc_thread_enter(thread, pc_function_key_of_code((PyCodeObject *)args[CODE]),
                    pc_site_of_code(thread->state, args[CODE], args[CODE]));
}

static inline void on_return(pc_traced_thread *thread, PyObject *const *args) {
    pc_thread_leave(thread, args[CODE]);
}

/* NULL unless the callable is one that cProfile records as a built-in. */
static inline const PyMethodDef *method_of(PyObject *const *args) {
    PyObject *callable = args[CALLABLE];
    if (PyFunction_Check(callable))
        return NULL;
    if (Py_IS_TYPE(callable, &PyMethodDescr_Type))
        return PyObject_TypeCheck(args[FIRST_ARGUMENT], PyDescr_TYPE(callable))
                   ? ((PyMethodDescrObject *)callable)->d_method
                   : NULL;
    return PyCFunction_Check(callable) ? ((PyCFunctionObject *)callable)->m_ml : NULL;
}

static inline void on_call(pc_traced_thread *thread, PyObject *const *args) {
    const PyMethodDef *method = method_of(args);
    if (!method || (pc_thread_top(thread) != args[CODE] &&
                    !pc_function_key_of_code((PyCodeObject *)args[CODE])))
        return;
    const PyCFunctionObject *builtin = (PyCFunctionObject *)args[CALLABLE];
    pc_thread_enter(thread,
                    Py_IS_TYPE(args[CALLABLE], &PyMethodDescr_Type)
                        ? pc_function_key_of_builtin(method, args[FIRST_ARGUMENT], NULL)
                        : pc_function_key_of_builtin(method, builtin->m_self, builtin->m_module),
                    (pc_traced_call_site){method});
}

static inline void on_builtin_return(pc_traced_thread *thread, PyObject *const *args) {
    const PyMethodDef *method = method_of(args);
    if (method)
        pc_thread_leave_top(thread, method);
}

/* A callback is an object that the interpreter calls with no layer between. */
typedef struct {
    PyObject ob_base;
    vectorcallfunc call;
} callback;

static PyTypeObject callback_type = {
    .ob_base = {PyObject_HEAD_INIT(NULL) 0},
    .tp_name = "profconcat._trace.Callback",
    .tp_basicsize = sizeof(callback),
    .tp_flags = Py_TPFLAGS_DEFAULT | Py_TPFLAGS_HAVE_VECTORCALL,
    .tp_vectorcall_offset = offsetof(callback, call),
    .tp_call = PyVectorcall_Call,
};

#define CALLBACK(handler, last_argument)                                                           \
    static PyObject *call_##handler(PyObject *self, PyObject *const *args, size_t count,           \
                                    PyObject *keywords) {                                          \
        (void)self;                                                                                \
        (void)keywords;                                                                            \
        pc_traced_thread *thread = traced_thread();                                                \
        if (thread && PyVectorcall_NARGS(count) > (last_argument) && PyCode_Check(args[CODE]))     \
            handler(thread, args);                                                                 \
        Py_RETURN_NONE;                                                                            \
    }

CALLBACK(on_start, CODE)
CALLBACK(on_return, CODE)
CALLBACK(on_call, FIRST_ARGUMENT)
CALLBACK(on_builtin_return, FIRST_ARGUMENT)

static const struct {
    const char *event;
    vectorcallfunc call;
} handlers[] = {
    {"PY_START", call_on_start},
    {"PY_RESUME", call_on_start},
    {"PY_THROW", call_on_start},
    {"PY_RETURN", call_on_return},
    {"PY_YIELD", call_on_return},
    {"PY_UNWIND", call_on_return},
    {"CALL", call_on_call},
    {"C_RETURN", call_on_builtin_return},
    {"C_RAISE", call_on_builtin_return},
};

static bool register_handlers(void) {
    PyObject *events = PyObject_GetAttrString(monitoring, "events");
    long all = 0;
    bool ok = events;
    for (size_t i = 0; ok && i < PC_COUNT(handlers); i++) {
        PyObject *event = PyObject_GetAttrString(events, handlers[i].event);
        callback *handler = event ? PyObject_New(callback, &callback_type) : NULL;
        if (handler) {
            handler->call = handlers[i].call;
            all |= PyLong_AsLong(event);
        }
        ok = handler && call_monitoring("register_callback", "(iON)", tool, event, handler);
        Py_XDECREF(event);
    }
    Py_XDECREF(events);
    return ok && call_monitoring("set_events", "(il)", tool, all);
}

static bool take_tool(void) {
    static const int numbers[] = {4, 3, 5}; /* 5 is for optimizers, of which there are few */
    for (size_t i = 0; i < PC_COUNT(numbers); i++) {
        if (call_monitoring("use_tool_id", "(is)", numbers[i], "profconcat")) {
            tool = numbers[i];
            return true;
        }
        PyErr_Clear();
    }
    PyErr_SetString(PyExc_RuntimeError, "other tools have taken sys.monitoring's free numbers");
    return false;
}

bool pc_hook_update(bool for_all) {
    (void)for_all;
    idle_events = 0;
    if (!pc_open_starts || tool != NO_TOOL)
        return true;
    if (!monitoring) {
        monitoring = PySys_GetObject("monitoring");
        Py_XINCREF(monitoring);
    }
    if (!monitoring) {
        PyErr_SetString(PyExc_RuntimeError, "sys.monitoring is gone");
        return false;
    }
    return PyType_Ready(&callback_type) == 0 && take_tool() && register_handlers();
}
