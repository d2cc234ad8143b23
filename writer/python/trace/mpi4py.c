#include "writer/python/trace/mpi4py.h"

#include "writer/python/trace/intercept.h"
#include "writer/python/trace/mpi4py_message.h"

#define MODULE "mpi4py.MPI"

typedef struct {
    vectorcallfunc original; /* NULL in builds for the stable ABI, which call through the type */
    pc_function_key function_key;
    PyObject *name, *stand_in;
    const pc_message_layout *layout; /* or NULL */
} watched;

static PC_KEYS(uint64_t) addresses;
static PC_VECTOR(watched) functions; /* by the id of the address */
static ternaryfunc original_type_call;
static PyObject *mpi_module, *stand_in_maker;
/* The function that this thread's stand-in is about to call. */
static _Thread_local PyObject *expected;

/* NULL for the Cython functions of other modules, which may have the same type. */
static watched *find(PyObject *function) {
    uint64_t address = (uintptr_t)function;
    uint32_t id = PC_INTERN(addresses, &address);
    return id < functions.len && functions.items[id].name ? &functions.items[id] : NULL;
}

/* NULL unless its calls are recorded now. */
static pc_traced_thread *recorded_thread(void) {
    return pc_open_starts && !PyThreadState_Get()->tracing ? pc_thread_current() : NULL;
}

static void enter(PyObject *function, watched entry, PyObject *const *args, size_t count,
                  PyObject *keywords) {
    pc_traced_thread *thread = recorded_thread();
    if (!thread)
        return;
    thread->message = pc_message_of_call(entry.layout, mpi_module, args, count, keywords);
    pc_thread_enter(thread, entry.function_key, (pc_traced_call_site){function});
}

static PyObject *leave(PyObject *function, PyObject *result) {
    pc_traced_thread *thread = pc_open_starts ? pc_thread_current() : NULL;
    if (!thread)
        return result;
    pc_thread_leave_top(thread, function);
    thread->message = PC_NO_MESSAGE;
    return result;
}

static bool wants_stand_in(PyObject *function) {
    bool is_expected = stand_in_maker && expected == function;
    if (is_expected)
        expected = NULL;
    return stand_in_maker && !is_expected;
}

static void drop_outermost_frame_of_exception(void) {
    PyObject *type;
    PyObject *value;
    PyObject *traceback;
    PyErr_Fetch(&type, &value, &traceback);
    PyObject *rest = traceback ? (PyObject *)((PyTracebackObject *)traceback)->tb_next : NULL;
    Py_XINCREF(rest);
    Py_XDECREF(traceback);
    PyErr_Restore(type, value, rest);
}

static PyObject *call_stand_in(PyObject *stand_in, PyObject *function, PyObject *args,
                               PyObject *keywords) {
    PyObject *result =
        PyObject_CallFunctionObjArgs(stand_in, function, args, keywords ? keywords : Py_None, NULL);
    if (!result)
        drop_outermost_frame_of_exception();
    return result;
}

static PyObject *call_through_stand_in(PyObject *function, PyObject *args, PyObject *keywords) {
    if (!find(function)->stand_in) {
        PyObject *name = find(function)->name;
        PyObject *made = pc_call_unseen(stand_in_maker, &name, 1);
        if (!made)
            return NULL;
        find(function)->stand_in = made;
    }
    expected = function;
    PyObject *result = call_stand_in(find(function)->stand_in, function, args, keywords);
    expected = NULL;
    return result;
}

static PyObject *vectorcall_through_stand_in(PyObject *function, PyObject *const *args,
                                             Py_ssize_t count, PyObject *names) {
    PyObject *positional = PyTuple_New(count);
    for (Py_ssize_t i = 0; positional && i < count; i++) {
        Py_INCREF(args[i]);
        PyTuple_SET_ITEM(positional, i, args[i]);
    }
    PyObject *keywords = positional ? PyDict_New() : NULL;
    bool ok = keywords;
    for (Py_ssize_t i = 0; ok && names && i < PyTuple_GET_SIZE(names); i++)
        ok = PyDict_SetItem(keywords, PyTuple_GET_ITEM(names, i), args[count + i]) == 0;
    PyObject *result = ok ? call_through_stand_in(function, positional, keywords) : NULL;
    Py_XDECREF(positional);
    Py_XDECREF(keywords);
    return result;
}

static PyObject *on_vectorcall(PyObject *function, PyObject *const *args, size_t count,
                               PyObject *names) {
    const watched *found = find(function);
    if (!found)
        return PyErr_NoMemory();
    if (wants_stand_in(function))
        return vectorcall_through_stand_in(function, args, PyVectorcall_NARGS(count), names);
    vectorcallfunc original = found->original;
    enter(function, *found, args, (size_t)PyVectorcall_NARGS(count), names);
    return leave(function, original(function, args, count, names));
}

static PyObject *on_type_call(PyObject *function, PyObject *args, PyObject *keywords) {
    const watched *found = find(function);
    if (!found || found->original) /* which leads to on_vectorcall */
        return original_type_call(function, args, keywords);
    if (wants_stand_in(function))
        return call_through_stand_in(function, args, keywords);
    enter(function, *found, PySequence_Fast_ITEMS(args), (size_t)PyTuple_GET_SIZE(args), keywords);
    return leave(function, original_type_call(function, args, keywords));
}

static void divert(PyObject *function, watched *entry) {
    PyTypeObject *type = Py_TYPE(function);
    Py_ssize_t offset =
        type->tp_flags & Py_TPFLAGS_HAVE_VECTORCALL ? type->tp_vectorcall_offset : 0;
    vectorcallfunc *pointer = offset ? (vectorcallfunc *)((char *)function + offset) : NULL;
    if (pointer && *pointer) {
        entry->original = *pointer;
        *pointer = on_vectorcall;
    } else if (!original_type_call) {
        original_type_call = type->tp_call;
        type->tp_call = on_type_call;
    }
}

/* Its key is the one that cProfile gives the same function of mpi4py 3. */
static void watch(PyObject *function, const char *class_name, PyObject *name) {
    if (!pc_bytes_ends(pc_bytes_of(Py_TYPE(function)->tp_name), "cython_function_or_method") ||
        !PyUnicode_Check(name) || find(function))
        return;
    watched entry = {
        .function_key = pc_function_key_of_name(
            class_name
                ? PyUnicode_FromFormat("<method '%U' of '" MODULE ".%s' objects>", name, class_name)
                : PyUnicode_FromFormat("<built-in method " MODULE ".%U>", name)),
        .name = class_name ? PyUnicode_FromFormat(MODULE ".%s.%U", class_name, name)
                           : PyUnicode_FromFormat(MODULE ".%U", name),
        .layout = pc_message_layout_of(class_name, name)};
    uint64_t address = (uintptr_t)function;
    uint32_t id = PC_INTERN(addresses, &address);
    if (!entry.name || id == PC_NONE || !PC_EXTEND(functions, (size_t)id + 1))
        return;
    Py_INCREF(function);
    divert(function, &entry);
    functions.items[id] = entry;
}

static void watch_class(PyTypeObject *type) {
    if (!pc_bytes_starts(pc_bytes_of(type->tp_name), MODULE ".") || !type->tp_dict)
        return;
    PyObject *name;
    PyObject *member;
    for (Py_ssize_t at = 0; PyDict_Next(type->tp_dict, &at, &name, &member);) {
        bool is_wrapped =
            Py_IS_TYPE(member, &PyClassMethod_Type) || Py_IS_TYPE(member, &PyStaticMethod_Type);
        PyObject *inner = is_wrapped ? PyObject_GetAttrString(member, "__func__") : NULL;
        watch(inner ? inner : member, type->tp_name + strlen(MODULE "."), name);
        Py_XDECREF(inner);
    }
}

static bool is_mpi4py(PyObject *module) {
    const char *name = module && PyModule_Check(module) ? PyModule_GetName(module) : NULL;
    PyErr_Clear();
    return name && strcmp(name, MODULE) == 0;
}

static void watch_module(PyObject *module) {
    Py_INCREF(module);
    Py_XSETREF(mpi_module, module);
    PyObject *name;
    PyObject *member;
    for (Py_ssize_t at = 0; PyDict_Next(PyModule_GetDict(module), &at, &name, &member);)
        if (PyType_Check(member))
            watch_class((PyTypeObject *)member);
        else
            watch(member, NULL, name);
    PyErr_Clear();
}

static pc_builtin_replacement exec_dynamic;

static PyObject *import(PyObject *self, PyObject *module) {
    PyObject *name = PyUnicode_FromString("<built-in method " MODULE ".import>");
    enter(module, (watched){.function_key = pc_function_key_of_name(name)}, NULL, 0, NULL);
    return leave(module, exec_dynamic.original(self, module));
}

static PyObject *import_through_stand_in(PyObject *self, PyObject *module) {
    static PyMethodDef method = {"import", import, METH_O};
    PyObject *home = PyUnicode_FromString(MODULE);
    PyObject *function = home ? PyCFunction_NewEx(&method, self, home) : NULL;
    PyObject *name = function ? PyUnicode_FromString(MODULE ".import") : NULL;
    PyObject *stand_in = name ? pc_call_unseen(stand_in_maker, &name, 1) : NULL;
    PyObject *args = stand_in ? PyTuple_Pack(1, module) : NULL;
    PyObject *result = args ? call_stand_in(stand_in, function, args, NULL) : NULL;
    Py_XDECREF(home);
    Py_XDECREF(function);
    Py_XDECREF(name);
    Py_XDECREF(stand_in);
    Py_XDECREF(args);
    return result;
}

/* The import has a row of its own, since it is mostly MPI_Init's wait for the other ranks. */
static PyObject *on_exec_dynamic(PyObject *self, PyObject *module) {
    if (!is_mpi4py(module))
        return exec_dynamic.original(self, module);
    PyObject *result = (stand_in_maker ? import_through_stand_in : import)(self, module);
    if (result)
        watch_module(module);
    return result;
}

void pc_mpi4py_watch(PyObject *make_stand_in) {
    if (make_stand_in) {
        Py_INCREF(make_stand_in);
        Py_XSETREF(stand_in_maker, make_stand_in);
    }
    if (exec_dynamic.original)
        return;
    pc_replace_builtin(&exec_dynamic, "_imp", "exec_dynamic", METH_O, on_exec_dynamic);
    PyObject *module = PyDict_GetItemString(PyImport_GetModuleDict(), MODULE);
    if (is_mpi4py(module))
        watch_module(module);
}
