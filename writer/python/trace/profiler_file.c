#include "writer/python/trace/profiler_file.h"

#include "writer/common/claim.h"
#include "writer/common/output.h"
#include "writer/python/trace/intercept.h"

static pc_identity identity;
static bool has_claimed_rank;

void pc_profiler_file_init(void) {
    /* No real output, since all the profilers of a process are of one job. */
    identity = pc_identity_for_output("Profiler");
}

static bool is_child(void) {
    return identity.origin.is_child || identity.origin.pid != (uint32_t)getpid();
}

static PyObject *is_child_process(PyObject *module, PyObject *unused) {
    (void)module;
    (void)unused;
    return PyBool_FromLong(is_child());
}

static PyObject *expand(PyObject *module, PyObject *args) {
    (void)module;
    const char *pattern;
    if (!PyArg_ParseTuple(args, "y:expand", &pattern))
        return NULL;
    if (!has_claimed_rank && !is_child())
        pc_claim_rank(pattern, &identity);
    has_claimed_rank = true;
    pc_buffer name = {0};
    pc_error err;
    bool ok = pc_dump_fill(pattern, &identity.origin, &name, &err);
    PyObject *result = ok ? PyUnicode_DecodeFSDefault(pc_buffer_text(&name)) : pc_raise(&err);
    pc_buffer_free(&name);
    return result;
}

/* The lock on a stored file, as a capsule */

typedef struct {
    pc_live_lock lock;
    pid_t owner;
} owned_lock;

static void free_lock(PyObject *capsule) {
    owned_lock *held = PyCapsule_GetPointer(capsule, NULL);
    if (held->owner == getpid())
        pc_live_lock_release(&held->lock);
    free(held);
}

static PyObject *new_lock(void) {
    owned_lock *held = calloc(1, sizeof *held);
    if (!held)
        return PyErr_NoMemory();
    held->owner = getpid();
    PyObject *capsule = PyCapsule_New(held, NULL, free_lock);
    if (!capsule)
        free(held);
    return capsule;
}

/* Storing */

typedef struct {
    pc_name_claim name;
    pc_identity claimant; /* counts as a child only if its name must have the process id */
    pc_origin origin;
    pc_origin_place place;
    pc_buffer content;
} request;

/* Several blocks of memray or vmprof make a .pcprof file. */
static pc_origin_place place_in(pc_bytes dump, bool is_pstats) {
    if (is_pstats)
        return PC_ORIGIN_IN_TRAILER;
    return pc_bytes_starts(dump, "\x1F\x8B\x08") ? PC_ORIGIN_IN_GZIP : PC_ORIGIN_BESIDE;
}

static bool claim_and_store(request *r, pc_live_lock *lock, pc_error *err) {
    pc_claim_name(&r->name, &r->claimant);
    pc_buffer line = {0};
    bool ok = pc_dump_add_origin(&r->content, r->place, &r->origin, &line, err) &&
              pc_dump_store(r->name.path.text, pc_buffer_bytes(&r->content),
                            r->place == PC_ORIGIN_BESIDE ? pc_buffer_text(&line) : NULL, lock, err);
    pc_claim_end(&r->name);
    pc_buffer_free(&line);
    return ok;
}

static PyObject *store(PyObject *module, PyObject *args) {
    (void)module;
    const char *path;
    const char *suffix;
    PyObject *content;
    int is_pstats;
    int needs_pid;
    int is_fork;
    long long start_ms;
    long long elapsed_ms;
    if (!PyArg_ParseTuple(args, "yzSpppLL:store", &path, &suffix, &content, &is_pstats, &needs_pid,
                          &is_fork, &start_ms, &elapsed_ms))
        return NULL;
    if (strlen(path) + PC_PID_SUFFIX_SIZE >= PATH_MAX)
        return PyErr_Format(PyExc_OSError, "%s: the name is too long", path);
    pc_bytes dump = {(const uint8_t *)PyBytes_AS_STRING(content),
                     (size_t)PyBytes_GET_SIZE(content)};
    request r = {.name = {.rank_len = strlen(path), .has_dump = suffix},
                 .claimant = identity,
                 .origin = identity.origin,
                 .place = place_in(dump, is_pstats)};
    snprintf(r.name.path.text, PATH_MAX, "%s%s", path, suffix ? suffix : "");
    r.claimant.origin.pid = r.origin.pid = (uint32_t)getpid();
    r.claimant.origin.is_child = needs_pid;
    r.origin.is_child = is_fork || is_child();
    r.origin.start_ms = start_ms;
    r.origin.elapsed_ms = elapsed_ms;
    PyObject *capsule = new_lock();
    if (!capsule)
        return NULL;
    owned_lock *held = PyCapsule_GetPointer(capsule, NULL);
    pc_buffer_add_bytes(&r.content, dump);
    pc_error err;
    PyThreadState *state = PyEval_SaveThread();
    bool ok = claim_and_store(&r, &held->lock, &err);
    PyEval_RestoreThread(state);
    pc_buffer_free(&r.content);
    PyObject *result = ok ? Py_BuildValue("sO", r.name.path.text + r.name.rank_len, capsule)
                          : PyErr_Format(PyExc_OSError, "%s", err.text);
    Py_DECREF(capsule);
    return result;
}

PyMethodDef pc_profiler_file_functions[] = {
    {"is_child_process", is_child_process, METH_NOARGS},
    {"expand", expand, METH_VARARGS},
    {"store", store, METH_VARARGS},
    {0},
};
