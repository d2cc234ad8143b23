/* The extension profconcat._trace, which profconcat/_trace.pyi describes. */
#include "writer/python/trace/tracer.h"

#include "writer/python/trace/intercept.h"
#include "writer/python/trace/mpi4py.h"
#include "writer/python/trace/periodic_dump.h"
#include "writer/python/trace/profiler_file.h"
#include "writer/python/trace/regions.h"
#include "writer/python/trace/snapshot_lock.h"
#include "writer/python/trace/spawn_hooks.h"

static PyObject *call_unseen(PyObject *module, PyObject *const *args, Py_ssize_t count) {
    (void)module;
    return count ? pc_call_unseen(args[0], args + 1, (size_t)count - 1)
                 : PyErr_Format(PyExc_TypeError, "call_unseen() needs a function");
}

static PyObject *call_as_outermost(PyObject *module, PyObject *const *args, Py_ssize_t count) {
    (void)module;
    return count ? pc_call_as_outermost(args[0], args + 1, (size_t)count - 1)
                 : PyErr_Format(PyExc_TypeError, "call_as_outermost() needs a function");
}

static PyObject *hide_thread(PyObject *module, PyObject *unused) {
    (void)module;
    (void)unused;
    pc_traced_thread *thread = pc_thread_current();
    if (!thread)
        return PyErr_NoMemory();
    pc_thread_hide(thread);
    Py_RETURN_NONE;
}

static PyObject *is_tracing(PyObject *module, PyObject *unused) {
    (void)module;
    (void)unused;
    return PyBool_FromLong(pc_open_starts > 0);
}

static PyObject *listen_to(PyObject *module, PyObject *args) {
    (void)module;
    const char *event;
    PyObject *callback;
    if (!PyArg_ParseTuple(args, "sO:listen", &event, &callback) || !pc_listen(event, callback))
        return NULL;
    Py_RETURN_NONE;
}

static PyObject *show_mpi4py(PyObject *module, PyObject *make_stand_in) {
    (void)module;
    pc_mpi4py_watch(make_stand_in);
    Py_RETURN_NONE;
}

static PyObject *retire_threads(PyObject *module, PyObject *unused) {
    (void)module;
    (void)unused;
    pc_threads_retire();
    Py_RETURN_NONE;
}

static PyMethodDef functions[] = {
    {"call_unseen", (PyCFunction)(void (*)(void))call_unseen, METH_FASTCALL},
    {"call_as_outermost", (PyCFunction)(void (*)(void))call_as_outermost, METH_FASTCALL},
    {"hide_thread", hide_thread, METH_NOARGS},
    {"is_tracing", is_tracing, METH_NOARGS},
    {"listen", listen_to, METH_VARARGS},
    {"show_mpi4py", show_mpi4py, METH_O},
    {0},
};

/* A forked child has only the thread that forked. The others' open calls must not run on. */
static bool prepare_for_forks(void) {
    static PyMethodDef after_fork = {"retire_threads", retire_threads, METH_NOARGS};
    pc_snapshot_lock_across_forks();
    PyObject *os = PyImport_ImportModule("os");
    PyObject *register_at_fork = os ? PyObject_GetAttrString(os, "register_at_fork") : NULL;
    PyObject *keywords = register_at_fork ? Py_BuildValue("{sN}", "after_in_child",
                                                          PyCFunction_New(&after_fork, NULL))
                                          : NULL;
    PyObject *result =
        keywords ? PyObject_VectorcallDict(register_at_fork, NULL, 0, keywords) : NULL;
    Py_XDECREF(os);
    Py_XDECREF(register_at_fork);
    Py_XDECREF(keywords);
    Py_XDECREF(result);
    return result;
}

static bool hide_own_code(void) {
    PyObject *package = PyImport_ImportModule("profconcat");
    PyObject *file = package ? PyModule_GetFilenameObject(package) : NULL;
    PyObject *folder = file ? PyObject_CallMethod(file, "removesuffix", "s", "__init__.py") : NULL;
    Py_XDECREF(package);
    Py_XDECREF(file);
    if (!folder)
        return false;
    bool ok = pc_function_keys_init(folder, pc_threads_forget_code) &&
              pc_function_keys_hide(functions) &&
              pc_function_keys_hide(pc_periodic_dump_functions) &&
              pc_function_keys_hide(pc_profiler_file_functions) &&
              pc_function_keys_hide(pc_spawn_hook_functions) &&
              pc_function_keys_hide(pc_tracer_type.tp_methods);
    Py_DECREF(folder);
    if (!ok)
        PyErr_NoMemory();
    return ok;
}

/* A free-threaded Python turns the GIL on for this module, unless the user forbids that. */
static bool require_gil(void) {
    PyObject *ask = PySys_GetObject("_is_gil_enabled");
    PyObject *answer = ask ? PyObject_CallNoArgs(ask) : NULL;
    if (answer == Py_False)
        PyErr_SetString(PyExc_ImportError,
                        "it needs the GIL, which PYTHON_GIL=0 or -X gil=0 forbids");
    Py_XDECREF(answer);
    return !PyErr_Occurred();
}

PyMODINIT_FUNC PyInit__trace(void);

PyMODINIT_FUNC PyInit__trace(void) {
    static PyModuleDef definition = {PyModuleDef_HEAD_INIT, .m_name = "profconcat._trace",
                                     .m_size = -1, .m_methods = functions};
    pc_profiler_file_init();
    PyObject *module = require_gil() ? PyModule_Create(&definition) : NULL;
    if (module && PyModule_AddType(module, &pc_tracer_type) == 0 &&
        PyModule_AddFunctions(module, pc_periodic_dump_functions) == 0 &&
        PyModule_AddFunctions(module, pc_profiler_file_functions) == 0 &&
        PyModule_AddFunctions(module, pc_spawn_hook_functions) == 0 && hide_own_code() &&
        pc_regions_add(module) && prepare_for_forks())
        return module;
    Py_XDECREF(module);
    return NULL;
}
