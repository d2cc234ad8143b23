#include "writer/python/trace/spawn_hooks.h"

#include "base/env/launcher.h"
#include "writer/python/trace/intercept.h"

typedef struct {
    PyMethodDef method;
    PyObject *original, *rewrite;
} hook;

enum { HOOKS_MAX = 5 };
static hook hooks[HOOKS_MAX];
static size_t hook_count;

/* Arguments that make `rewrite` fail are passed on, for the built-in to judge. */
static PyObject *call_rewritten(const hook *self, PyObject *args, PyObject *keywords) {
    PyObject *rewritten =
        pc_call_unseen(self->rewrite, PySequence_Fast_ITEMS(args), (size_t)PyTuple_GET_SIZE(args));
    if (!rewritten && !PyErr_ExceptionMatches(PyExc_Exception))
        return NULL; /* the program's KeyboardInterrupt */
    PyErr_Clear();
    PyObject *result = PyObject_Call(self->original, rewritten ? rewritten : args, keywords);
    Py_XDECREF(rewritten);
    return result;
}

/* A built-in is not told which one it is, so each hook needs a function of its own. */
#define ENTRY(index)                                                                               \
    static PyObject *entry_##index(PyObject *module, PyObject *args, PyObject *keywords) {         \
        (void)module;                                                                              \
        return call_rewritten(&hooks[index], args, keywords);                                      \
    }

ENTRY(0)
ENTRY(1)
ENTRY(2)
ENTRY(3)
ENTRY(4)

static PyObject *rewrite_arguments(PyObject *module, PyObject *args) {
    static const PyCFunctionWithKeywords entries[HOOKS_MAX] = {entry_0, entry_1, entry_2, entry_3,
                                                               entry_4};
    (void)module;
    PyObject *function;
    PyObject *rewrite;
    if (!PyArg_ParseTuple(args, "OO:rewrite_arguments", &function, &rewrite))
        return NULL;
    if (!PyCFunction_CheckExact(function) || hook_count == HOOKS_MAX)
        Py_RETURN_NONE;
    PyCFunctionObject *builtin = (PyCFunctionObject *)function;
    PyObject *original = PyCFunction_NewEx(builtin->m_ml, builtin->m_self, builtin->m_module);
    if (!original)
        return NULL;
    Py_INCREF(rewrite);
    hook *added = &hooks[hook_count];
    *added = (hook){*builtin->m_ml, original, rewrite};
    added->method.ml_meth = (PyCFunction)(void (*)(void))entries[hook_count++];
    added->method.ml_flags = METH_VARARGS | METH_KEYWORDS;
    builtin->m_ml = &added->method;
    builtin->vectorcall = NULL; /* as in every built-in with those flags */
    Py_RETURN_NONE;
}

static PyObject *environment(PyObject *module, PyObject *unused) {
    (void)module;
    (void)unused;
    PyObject *entries = PyList_New(0);
    for (char **entry = environ; entries && entry && *entry; entry++) {
        PyObject *bytes = PyBytes_FromString(*entry);
        if (!bytes || PyList_Append(entries, bytes) < 0)
            Py_CLEAR(entries);
        Py_XDECREF(bytes);
    }
    return entries;
}

static PyObject *launcher_rank(PyObject *module, PyObject *unused) {
    (void)module;
    (void)unused;
    pc_torch_worker worker;
    if (pc_torch_detect(&worker))
        return PyUnicode_FromFormat("%ld/%ld", worker.rank, worker.size);
    if (worker.outer.name)
        return PyUnicode_FromFormat("%ld/%ld", worker.outer.rank, worker.outer.size);
    return PyUnicode_FromString("");
}

PyMethodDef pc_spawn_hook_functions[] = {
    {"rewrite_arguments", rewrite_arguments, METH_VARARGS},
    {"environment", environment, METH_NOARGS},
    {"launcher_rank", launcher_rank, METH_NOARGS},
    {0},
};
