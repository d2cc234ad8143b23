#include "writer/python/trace/thread_name.h"

/* threading.current_thread() would make up a Thread where there is none. */
static PyObject *find_name(void) {
    PyObject *module = PyDict_GetItemString(PyImport_GetModuleDict(), "threading");
    PyObject *active = module && PyModule_Check(module)
                           ? PyDict_GetItemString(PyModule_GetDict(module), "_active")
                           : NULL;
    if (!active || !PyDict_Check(active))
        return NULL;
    PyObject *id = PyLong_FromUnsignedLong(PyThread_get_thread_ident());
    PyObject *key = PyUnicode_FromString("_name");
    PyObject *thread = id && key ? PyDict_GetItem(active, id) : NULL;
    PyObject *name = thread ? PyObject_GenericGetAttr(thread, key) : NULL;
    Py_XDECREF(id);
    Py_XDECREF(key);
    return name;
}

bool pc_python_thread_name(char *name, size_t size) {
    if (PyErr_Occurred() || !Py_IsInitialized())
        return false;
    PyObject *found = find_name();
    const char *text = found && PyUnicode_Check(found) ? PyUnicode_AsUTF8(found) : NULL;
    if (text) {
        size_t len = strnlen(text, size - 1);
        while (len && (text[len] & 0xC0) == 0x80) /* not within a character */
            len--;
        memcpy(name, text, len);
        name[len] = 0;
    }
    Py_XDECREF(found);
    PyErr_Clear();
    return text;
}
