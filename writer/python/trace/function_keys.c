/* A key is its line, file and name, with a NUL after each. */
#include "writer/python/trace/function_keys.h"

#include "base/buffer.h"
#include "base/intern.h"

static PyObject *own_folder;
static void (*before_code_is_freed)(const void *code);
static pc_strings texts;

/* From the address of a code object or a method's definition to its key. Every call looks
 * here, so key and value lie side by side. */
typedef struct {
    const void *function;
    pc_function_key function_key;
} entry;

static entry *entries;
static size_t mask;
static size_t used;

static inline entry *place_of(const void *function) {
    for (size_t at = (uintptr_t)function * 0x9E3779B97F4A7C15U >> 32;; at++)
        if (entries[at & mask].function == function || !entries[at & mask].function)
            return &entries[at & mask];
}

static bool resize(size_t size) {
    entry *old = entries;
    size_t old_size = old ? mask + 1 : 0;
    entry *grown = calloc(size, sizeof *grown);
    if (!grown)
        return false;
    entries = grown;
    mask = size - 1;
    for (size_t i = 0; i < old_size; i++)
        if (old[i].function)
            *place_of(old[i].function) = old[i];
    free(old);
    return true;
}

static bool remember(const void *function, pc_function_key function_key) {
    if (2 * used > mask && !resize(2 * (mask + 1)))
        return false;
    *place_of(function) = (entry){function, function_key};
    used++;
    return true;
}

/* Takes an entry out, and files again those that it may have pushed from their places. */
static void forget(const void *function) {
    before_code_is_freed(function);
    entry *place = place_of(function);
    *place = (entry){0};
    used--;
    for (size_t at = (size_t)(place - entries) + 1; entries[at & mask].function; at++) {
        entry moved = entries[at & mask];
        entries[at & mask] = (entry){0};
        *place_of(moved.function) = moved;
    }
}

#ifdef Py_GIL_DISABLED

/* The count of references says nothing here, so the interpreter tells us when code is freed. */
static int on_code_event(PyCodeEvent event, PyCodeObject *code) {
    if (event == PY_CODE_EVENT_DESTROY && place_of(code)->function)
        forget(code);
    return 0;
}

static void remember_code(PyCodeObject *code, pc_function_key function_key) {
    static int watcher = -1;
    if (watcher < 0)
        watcher = PyCode_AddWatcher(on_code_event);
    if (watcher < 0)
        PyErr_Clear();
    else
        remember(code, function_key);
}

#else

/* The code objects in the table, which are held so that no other gets their address. */
static PC_VECTOR(void *) held;

/* A program that calls eval in a loop would otherwise fill the memory. */
static void release_unused_code(void) {
    static size_t held_after;
    if (held.len <= 2 * held_after)
        return;
    held_after = held.len;
    for (size_t i = 0; i < held.len;) { /* freeing code can let other threads add more */
        PyObject *code = held.items[i];
        if (Py_REFCNT(code) > 1) {
            i++;
            continue;
        }
        held.items[i] = held.items[--held.len];
        forget(code);
        Py_DECREF(code);
    }
    held_after = held.len;
}

static void remember_code(PyCodeObject *code, pc_function_key function_key) {
    if (PC_RESERVE(held, held.len + 1) && remember(code, function_key)) {
        Py_INCREF(code);
        held.items[held.len++] = code;
    }
    release_unused_code();
}

#endif

bool pc_function_keys_init(PyObject *folder, void (*before_free)(const void *code)) {
    before_code_is_freed = before_free;
    Py_INCREF(folder);
    own_folder = folder;
    return resize(256);
}

bool pc_function_keys_hide(const PyMethodDef *methods) {
    for (; methods->ml_name; methods++)
        if (!remember(methods, NULL))
            return false;
    return true;
}

static bool add_part(pc_buffer *out, PyObject *text) {
    PyObject *bytes = text ? PyUnicode_AsEncodedString(text, "utf-8", "surrogatepass") : NULL;
    if (!bytes)
        return false;
    pc_buffer_add(out, PyBytes_AS_STRING(bytes), strlen(PyBytes_AS_STRING(bytes)) + 1);
    Py_DECREF(bytes);
    return true;
}

static pc_function_key make_label(PyObject *file, int line, PyObject *name) {
    pc_buffer text = {0};
    pc_buffer_printf(&text, "%d%c", line, 0);
    if (!file)
        pc_buffer_add(&text, "~", sizeof "~");
    bool ok = (!file || add_part(&text, file)) && add_part(&text, name) && !text.failure;
    uint32_t id = ok ? pc_strings_intern(&texts, pc_buffer_bytes(&text)) : PC_NONE;
    pc_buffer_free(&text);
    PyErr_Clear();
    return id == PC_NONE ? NULL : (pc_function_key)texts.items[id].data;
}

void pc_function_key_split(pc_function_key function_key, pc_bytes *file, int64_t *line,
                           pc_bytes *name) {
    *line = strtol(function_key, NULL, 10);
    *file = pc_bytes_of(function_key + strlen(function_key) + 1);
    *name = pc_bytes_of((const char *)file->data + file->len + 1);
}

pc_function_key pc_function_key_of_name(PyObject *name) {
    pc_function_key function_key = make_label(NULL, 0, name);
    Py_XDECREF(name);
    return function_key;
}

__attribute__((noinline)) static pc_function_key learn_code(PyCodeObject *code) {
    bool is_own = PyUnicode_Tailmatch(code->co_filename, own_folder, 0, PY_SSIZE_T_MAX, -1) == 1;
    pc_function_key function_key =
        is_own ? NULL : make_label(code->co_filename, code->co_firstlineno, code->co_name);
    remember_code(code, function_key);
    return function_key;
}

pc_function_key pc_function_key_of_code(PyCodeObject *code) {
    const entry *known = place_of(code);
    return known->function ? known->function_key : learn_code(code);
}

static PyObject *name_of_builtin(const char *name, PyObject *self, PyObject *module) {
    bool has_module = module && PyUnicode_Check(module);
    if (!self)
        return has_module && PyUnicode_CompareWithASCIIString(module, "builtins") != 0
                   ? PyUnicode_FromFormat("<%U.%s>", module, name)
                   : PyUnicode_FromFormat("<%s>", name);
    PyObject *key = PyUnicode_FromString(name);
    PyObject *attribute = key ? _PyType_Lookup(Py_TYPE(self), key) : NULL;
    Py_XINCREF(attribute);
    /* PyObject_Repr would run the program's signal handlers, whose exceptions would end here. */
    PyObject *shown = attribute ? Py_TYPE(attribute)->tp_repr(attribute) : NULL;
    Py_XDECREF(attribute);
    Py_XDECREF(key);
    if (shown)
        return shown;
    PyErr_Clear();
    return has_module ? PyUnicode_FromFormat("<built-in method %U.%s>", module, name)
                      : PyUnicode_FromFormat("<built-in method %s>", name);
}

pc_function_key pc_function_key_of_builtin(const PyMethodDef *method, PyObject *self,
                                           PyObject *module) {
    const entry *known = place_of(method);
    if (known->function)
        return known->function_key;
    pc_function_key function_key =
        pc_function_key_of_name(name_of_builtin(method->ml_name, self, module));
    remember(method, function_key);
    return function_key;
}
