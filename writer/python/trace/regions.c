#include "writer/python/trace/regions.h"

#include "writer/python/trace/counters.h"

#include <sys/queue.h>

static PyObject *add(const char *key, pc_value amount, int clocks) {
    if (!pc_counters_add(pc_bytes_of(key), amount, clocks))
        return PyErr_NoMemory();
    Py_RETURN_NONE;
}

static bool parse_amount(PyObject *amount, pc_value *value) {
    long long whole = PyIndex_Check(amount) ? PyLong_AsLongLong(amount) : -1;
    *value = (pc_value)whole * PC_ONE;
    if (whole >= 0)
        return true;
    PyErr_Clear();
    double real = PyFloat_AsDouble(amount);
    if (PyErr_Occurred())
        return false;
    return pc_value_from_double(real, PC_ONE, value) ||
           PyErr_Format(PyExc_ValueError, "%R cannot be counted", amount);
}

static PyObject *add_to_counter(PyObject *module, PyObject *args) {
    (void)module;
    const char *key;
    PyObject *amount;
    pc_value value;
    return PyArg_ParseTuple(args, "sO:add_to_counter", &key, &amount) &&
                   parse_amount(amount, &value)
               ? add(key, value, 0)
               : NULL;
}

/* It is in C so that no other thread gets between the count of pauses and the counter. */
typedef struct clock_object {
    PyObject ob_base;
    char *key;
    Py_ssize_t pauses;
    unsigned long thread; /* that opened the region */
    LIST_ENTRY(clock_object) link;
} clock_object;

static LIST_HEAD(, clock_object) clocks;

static PyObject *create(PyTypeObject *type, PyObject *args, PyObject *keywords) {
    const char *key;
    if (!PyArg_ParseTupleAndKeywords(args, keywords, "s:Clock", (char *[]){"", NULL}, &key))
        return NULL;
    clock_object *clock = PyObject_New(clock_object, type);
    if (!clock)
        return NULL;
    clock->pauses = 1;
    clock->thread = PyThread_get_thread_ident();
    LIST_INSERT_HEAD(&clocks, clock, link);
    if ((clock->key = strdup(key)))
        return (PyObject *)clock;
    Py_DECREF(clock);
    return PyErr_NoMemory();
}

static void deallocate(PyObject *self) {
    LIST_REMOVE((clock_object *)self, link);
    free(((clock_object *)self)->key);
    Py_TYPE(self)->tp_free(self);
}

static PyObject *pause_clock(PyObject *self, PyObject *unused) {
    (void)unused;
    clock_object *clock = (clock_object *)self;
    if (clock->pauses++)
        Py_RETURN_NONE;
    return add(clock->key, 0, -1);
}

static PyObject *resume_clock(PyObject *self, PyObject *unused) {
    (void)unused;
    clock_object *clock = (clock_object *)self;
    if (--clock->pauses)
        Py_RETURN_NONE;
    return add(clock->key, 0, 1);
}

static PyMethodDef clock_methods[] = {
    {"pause", pause_clock, METH_NOARGS},
    {"resume", resume_clock, METH_NOARGS},
    {0},
};

static PyTypeObject clock_type = {
    .ob_base = {PyObject_HEAD_INIT(NULL) 0},
    .tp_name = "profconcat._trace.Clock",
    .tp_basicsize = sizeof(clock_object),
    .tp_flags = Py_TPFLAGS_DEFAULT,
    .tp_new = create,
    .tp_dealloc = deallocate,
    .tp_methods = clock_methods,
};

void pc_regions_restart_in_child(void) {
    for (clock_object *clock = LIST_FIRST(&clocks); clock; clock = LIST_NEXT(clock, link))
        if (clock->thread != PyThread_get_thread_ident() && !clock->pauses++)
            pc_counters_add(pc_bytes_of(clock->key), 0, -1);
    pc_counters_clear();
}

bool pc_regions_add(PyObject *module) {
    static PyMethodDef functions[] = {{"add_to_counter", add_to_counter, METH_VARARGS}, {0}};
    return PyModule_AddType(module, &clock_type) == 0 &&
           PyModule_AddFunctions(module, functions) == 0;
}
