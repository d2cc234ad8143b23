#include "writer/python/trace/tracer.h"

#include "writer/python/trace/dump.h"
#include "writer/python/trace/hook.h"
#include "writer/python/trace/mpi4py.h"

PyObject *pc_raise(const pc_error *err) {
    if (err->code == PC_ERR_NOMEM)
        return PyErr_NoMemory();
    PyObject *text = PyUnicode_DecodeFSDefault(err->text);
    if (text)
        PyErr_SetObject(PyExc_ValueError, text);
    Py_XDECREF(text);
    return NULL;
}

static pc_tracer *tracer_of(PyObject *self) {
    return &((pc_tracer_object *)self)->tracer;
}

/* Threads' numbers and the hooks are each interpreter's own, but our tables are the process's. */
static bool claim_interpreter(void) {
    static int64_t claimed = -1;
    int64_t id = PyInterpreterState_GetID(PyInterpreterState_Get());
    claimed = claimed < 0 ? id : claimed;
    return claimed == id ||
           PyErr_Format(PyExc_RuntimeError, "another interpreter of this process uses the tracer");
}

static PyObject *start(PyObject *self, PyObject *args, PyObject *keywords) {
    int for_all = true;
    if (!PyArg_ParseTupleAndKeywords(args, keywords, "|p:start", (char *[]){"threads", NULL},
                                     &for_all) ||
        !claim_interpreter())
        return NULL;
    pc_mpi4py_watch(NULL);
    pc_traced_thread *thread = for_all ? NULL : pc_thread_current();
    if ((!for_all && !thread) || !pc_tracer_start(tracer_of(self), thread))
        return PyErr_NoMemory();
    if (!pc_hook_update(for_all)) {
        pc_tracer_stop(tracer_of(self), thread);
        return NULL;
    }
    Py_INCREF(self); /* until its stop */
    Py_RETURN_NONE;
}

static PyObject *stop(PyObject *self, PyObject *unused) {
    (void)unused;
    pc_tracer *tracer = tracer_of(self);
    bool was_for_all = tracer->starts_for_all;
    if (!pc_tracer_stop(tracer, pc_thread_current()))
        Py_RETURN_NONE;
    Py_DECREF(self);
    if (!pc_hook_update(was_for_all && !tracer->starts_for_all))
        return NULL;
    Py_RETURN_NONE;
}

static PyObject *clear(PyObject *self, PyObject *unused) {
    (void)unused;
    pc_tracer_clear(tracer_of(self));
    Py_RETURN_NONE;
}

static PyObject *dumps(PyObject *self, PyObject *unused) {
    (void)unused;
    pc_thread_stats_cells cells = {0};
    pc_profile profile = {0};
    pc_buffer out = {0};
    pc_error err;
    bool ok =
        (pc_tracer_copy(tracer_of(self), pc_thread_stats_now(), &cells) || pc_fail_nomem(&err)) &&
        pc_thread_stats_cells_write(&cells, &profile, &out, &err);
    PyObject *dump =
        ok ? PyBytes_FromStringAndSize((char *)out.data, (Py_ssize_t)out.len) : pc_raise(&err);
    free(cells.items);
    pc_profile_free(&profile);
    pc_buffer_free(&out);
    return dump;
}

static void deallocate(PyObject *self) {
    pc_tracer_free(tracer_of(self));
    Py_TYPE(self)->tp_free(self);
}

static PyMethodDef methods[] = {
    {"start", (PyCFunction)(void (*)(void))start, METH_VARARGS | METH_KEYWORDS},
    {"stop", stop, METH_NOARGS},
    {"clear", clear, METH_NOARGS},
    {"dumps", dumps, METH_NOARGS},
    {0},
};

PyTypeObject pc_tracer_type = {
    .ob_base = {PyObject_HEAD_INIT(NULL) 0},
    .tp_name = "profconcat._trace.Tracer",
    .tp_basicsize = sizeof(pc_tracer_object),
    .tp_flags = Py_TPFLAGS_DEFAULT,
    .tp_new = PyType_GenericNew,
    .tp_dealloc = deallocate,
    .tp_methods = methods,
};
