#include "writer/python/trace/periodic_dump.h"

#include "base/clock.h"
#include "writer/common/dump_thread.h"
#include "writer/common/other_writer.h"
#include "writer/common/threads.h"
#include "writer/common/warn.h"
#include "writer/python/trace/counters.h"
#include "writer/python/trace/exit_hooks.h"
#include "writer/python/trace/intercept.h"
#include "writer/python/trace/regions.h"
#include "writer/python/trace/snapshot_lock.h"
#include "writer/python/trace/traced_dump.h"
#include "writer/python/trace/tracer.h"

static pc_writer *writer;
static atomic_bool has_finished;
static bool is_pstats;
static double every;
static double least_cpu_time; /* below which the process leaves no dump */
/* What is dumped: a tracer, which can be read without the GIL, or what a function returns. */
static pc_tracer *tracer;
static PyObject *source;
static PyObject *stop_source;

typedef struct {
    pc_buffer dump; /* of a source that is no tracer */
    pc_dump_reason reason;
    pc_buffer regions;
} snapshot;

static snapshot latest;

static bool copy_totals(void *context) {
    pc_error *err = context;
    latest.regions.len = 0;
    pc_counters_write(&latest.regions);
    return (!tracer || pc_traced_dump_take(latest.reason) || pc_fail_nomem(err)) &&
           pc_buffer_finish(&latest.regions, err);
}

static void take_exception(pc_error *err) {
    PyObject *type;
    PyObject *value;
    PyObject *traceback;
    PyErr_Fetch(&type, &value, &traceback);
    PyErr_NormalizeException(&type, &value, &traceback);
    PyObject *shown = PyObject_Repr(value);
    const char *text = shown ? PyUnicode_AsUTF8(shown) : NULL;
    pc_error_set(err, PC_ERR_IO, "its engine raised %s", text ? text : "an exception");
    PyErr_Clear();
    Py_XDECREF(shown);
    Py_XDECREF(type);
    Py_XDECREF(value);
    Py_XDECREF(traceback);
}

/* False with no error while the engine has nothing to give. */
static bool ask_source(pc_error *err) {
    PyGILState_STATE gil = PyGILState_Ensure();
    PyObject *dump = pc_call_unseen(source, NULL, 0);
    char *data;
    Py_ssize_t len;
    latest.dump.len = 0;
    if (dump && PyBytes_AsStringAndSize(dump, &data, &len) == 0)
        pc_buffer_add(&latest.dump, data, (size_t)len);
    else
        take_exception(err);
    Py_XDECREF(dump);
    PyGILState_Release(gil);
    return pc_buffer_finish(&latest.dump, err) && latest.dump.len;
}

static bool take_snapshot(void *context, pc_dump_reason reason, pc_error *err) {
    (void)context;
    if (tracer && !pc_traced_dump_has_started())
        return false;
    if ((double)pc_nanoseconds(CLOCK_PROCESS_CPUTIME_ID) < least_cpu_time * 1e9)
        return false;
    latest.reason = reason;
    if (tracer)
        pc_traced_dump_prepare();
    return (tracer || ask_source(err)) &&
           pc_snapshot_lock_read(reason == PC_DUMP_SIGNAL, copy_totals, err);
}

static bool write_snapshot(void *context, pc_buffer *out, pc_error *err) {
    static atomic_bool has_warned;
    (void)context;
    if (tracer && !pc_traced_dump_write(out, err))
        return false;
    pc_buffer_add_bytes(out, pc_buffer_bytes(&latest.dump));
    if (is_pstats)
        pc_buffer_add_bytes(out, pc_buffer_bytes(&latest.regions));
    else if (latest.regions.len)
        pc_warn_once(&has_warned,
                     "regions are left out: only the engines trace and cprofile keep them");
    return true;
}

/* The writer's thread may be waiting for the GIL, in the middle of a dump. */
static void dump_without_gil(bool is_final) {
    PyThreadState *state = PyEval_SaveThread();
    if (is_final)
        pc_writer_finish(writer);
    else
        pc_writer_dump(writer, PC_DUMP_LAST);
    PyEval_RestoreThread(state);
}

static bool is_writing(void) {
    return !has_finished && pc_writer_is_ours(writer);
}

static void finish(void) {
    if (!is_writing())
        return;
    pc_call_back(stop_source, NULL, 0);
    dump_without_gil(true);
    has_finished = true;
}

static void *dump_last(void *unused) {
    if (tracer) {
        pc_writer_dump(writer, PC_DUMP_LAST);
        return unused;
    }
    PyGILState_STATE gil = PyGILState_Ensure();
    pc_call_back(stop_source, NULL, 0);
    dump_without_gil(false);
    PyGILState_Release(gil);
    return unused;
}

/* The dump may need a lock that is never released: one that this thread held when a signal came, or
 * the GIL of a thread that waits for this one. So it is left to a thread that can be given up,
 * unless that would need the GIL from this one. */
static void dump_before_death(double timeout) {
    if (!is_writing() || !Py_IsInitialized())
        return;
    pthread_t thread;
    pc_error ignored;
    if (!tracer && PyGILState_GetThisThreadState())
        dump_last(NULL);
    else if (pc_thread_start(&thread, dump_last, NULL, &ignored))
        pc_thread_join(thread, pc_clock_now() + timeout);
}

/* Which threads the engine times, for a native writer in this process. */

static pthread_t main_thread;

static bool is_python_thread(void) {
    return is_writing() && PyGILState_GetThisThreadState();
}

static bool is_main_thread(void) {
    return is_writing() && pthread_equal(pthread_self(), main_thread);
}

static void announce_timed_threads(const char *which) {
    main_thread = pthread_self();
    if (*which)
        pc_other_writer_time_threads(strcmp(which, "all") == 0 ? is_python_thread : is_main_thread);
}

static PyObject *origin_line(void) {
    pc_buffer line = {0};
    pc_origin_format(pc_writer_origin(writer), &line);
    const char *text = pc_buffer_text(&line);
    PyObject *result = line.failure ? PyErr_NoMemory() : PyUnicode_FromString(text);
    pc_buffer_free(&line);
    return result;
}

static PyObject *start_writer(PyObject *module, PyObject *args) {
    (void)module;
    PyObject *given_source;
    PyObject *given_stop;
    int given_is_pstats;
    int is_child;
    const char *timed_threads;
    pc_writer_options options = {.snapshot = take_snapshot,
                                 .write = write_snapshot,
                                 .on_waiting = pc_traced_dump_on_waiting};
    if (!PyArg_ParseTuple(args, "OOpydyps:start_writer", &given_source, &given_stop,
                          &given_is_pstats, &options.output, &options.every, &options.push,
                          &is_child, &timed_threads))
        return NULL;
    if (writer)
        return PyErr_Format(PyExc_ValueError, "this process has a writer already");
    Py_INCREF(given_source);
    Py_INCREF(given_stop);
    source = given_source;
    stop_source = given_stop;
    is_pstats = given_is_pstats;
    tracer = Py_IS_TYPE(source, &pc_tracer_type) ? &((pc_tracer_object *)source)->tracer : NULL;
    options.push = *options.push ? options.push : NULL;
    options.is_child = is_child;
    options.dumps_on_signal = tracer;
    options.place = is_pstats ? PC_ORIGIN_IN_TRAILER : PC_ORIGIN_BESIDE;
    every = options.every;
    if (tracer && !tracer->paths && !pc_tracer_keep_paths(tracer))
        return PyErr_NoMemory();
    pc_error err;
    if (!(writer = pc_writer_start(&options, &err)))
        return pc_raise(&err);
    if (tracer)
        pc_traced_dump_start(tracer, pc_writer_origin(writer), every, is_child);
    pc_before_os_exit(finish);
    pc_before_abort(dump_before_death);
    if (!tracer)
        pc_before_fatal_signal(dump_before_death);
    announce_timed_threads(timed_threads);
    return origin_line();
}

static PyObject *act_as_worker(PyObject *module, PyObject *args) {
    (void)module;
    if (!PyArg_ParseTuple(args, "d:act_as_worker", &least_cpu_time))
        return NULL;
    pc_warn_silence();
    Py_RETURN_NONE;
}

static PyObject *resume_writer(PyObject *module, PyObject *unused) {
    (void)module;
    (void)unused;
    latest = (snapshot){0}; /* the parent's thread may have been growing it */
    pc_regions_restart_in_child();
    pc_writer_resume_in_child(writer);
    if (is_writing() && tracer)
        pc_traced_dump_start(tracer, pc_writer_origin(writer), every, true);
    if (is_writing() && !tracer)
        pc_before_fatal_signal(dump_before_death);
    Py_RETURN_NONE;
}

static PyObject *dump_now(PyObject *module, PyObject *unused) {
    (void)module;
    (void)unused;
    if (is_writing())
        dump_without_gil(false);
    Py_RETURN_NONE;
}

static PyObject *finish_writer(PyObject *module, PyObject *unused) {
    (void)module;
    (void)unused;
    finish();
    Py_RETURN_NONE;
}

PyMethodDef pc_periodic_dump_functions[] = {
    {"start_writer", start_writer, METH_VARARGS},  {"act_as_worker", act_as_worker, METH_VARARGS},
    {"resume_writer", resume_writer, METH_NOARGS}, {"dump_now", dump_now, METH_NOARGS},
    {"finish_writer", finish_writer, METH_NOARGS}, {0},
};
