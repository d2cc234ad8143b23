/* Up to Python 3.11 a thread has one profile function. Ours takes that place and passes every event
 * on to the program's own. The function's object stays the program's, so sys.getprofile
 * shows what it would without us.
 *
 * When the program sets another function, an audit event tells us just before. We then borrow the
 * trace function, in order to take the place back at the very next instruction. */
#include "writer/python/trace/hook.h"

#include "writer/common/warn.h"

#include <dlfcn.h>
#include <frameobject.h>

static bool is_our_change;
static uint64_t newest_adopted;

static int on_profile_event(PyObject *programs_object, PyFrameObject *frame, int what,
                            PyObject *arg);

/* `setter` may let go of the object before it takes it again. */
static void set_function(int (*setter)(PyThreadState *, Py_tracefunc, PyObject *),
                         PyThreadState *state, Py_tracefunc function, PyObject *object) {
    Py_XINCREF(object);
    is_our_change = true;
    if (setter(state, function, object) < 0)
        PyErr_WriteUnraisable(NULL);
    is_our_change = false;
    Py_XDECREF(object);
}

/* memray drops its Python stacks when it finds another function in its place. */
static void warn_if_memray(Py_tracefunc programs) {
    static atomic_bool has_warned;
    static Py_tracefunc checked;
    Dl_info library;
    if (programs && programs != checked && dladdr(programs, &library) &&
        strstr(library.dli_fname, "/_memray."))
        pc_warn_once(&has_warned,
                     "before Python 3.12, memray gets no stacks beside the trace engine");
    checked = programs ? programs : checked;
}

static void update_thread(PyThreadState *state) {
    pc_traced_thread *thread = pc_thread_find(state);
    bool is_hooked = state->c_profilefunc == on_profile_event;
    if (!thread || is_hooked == pc_thread_is_traced(thread))
        return;
    if (!is_hooked)
        thread->programs_profile = state->c_profilefunc;
    warn_if_memray(thread->programs_profile);
    set_function(_PyEval_SetProfile, state, is_hooked ? thread->programs_profile : on_profile_event,
                 state->c_profileobj);
}

/* Threads are listed newest first, and their ids rise. */
static void update_threads_after(uint64_t id) {
    PyThreadState *state = PyInterpreterState_ThreadHead(PyInterpreterState_Get());
    newest_adopted = state->id;
    for (; state && state->id > id; state = PyThreadState_Next(state))
        update_thread(state);
}

static bool is_own_frame(PyFrameObject *frame) {
    PyCodeObject *code = PyFrame_GetCode(frame);
    bool is_own = !pc_function_key_of_code(code);
    Py_DECREF(code);
    return is_own;
}

static inline void record_builtin(pc_traced_thread *thread, PyFrameObject *frame, int what,
                                  PyCFunctionObject *builtin) {
    if (what != PyTrace_C_CALL)
        pc_thread_leave_top(thread, builtin->m_ml);
    else if (pc_thread_top(thread) == frame || !is_own_frame(frame))
        pc_thread_enter(
            thread, pc_function_key_of_builtin(builtin->m_ml, builtin->m_self, builtin->m_module),
            (pc_traced_call_site){builtin->m_ml});
}

static inline void record(pc_traced_thread *thread, PyFrameObject *frame, int what, PyObject *arg) {
    if (what == PyTrace_RETURN) {
        pc_thread_leave(thread, frame);
    } else if (what == PyTrace_CALL) {
        PyCodeObject *code = PyFrame_GetCode(frame);
        pc_thread_enter(thread, pc_function_key_of_code(code),
                        pc_site_of_code(thread->state, frame, code));
        Py_DECREF(code);
    } else if (PyCFunction_Check(arg)) {
        record_builtin(thread, frame, what, (PyCFunctionObject *)arg);
    }
}

/* A thread that was started in a call has a state by its end, but has not had the GIL. */
static inline bool has_started_thread(int what, PyObject *arg) {
    if (what != PyTrace_C_RETURN || !PyCFunction_Check(arg))
        return false;
    const char *name = ((PyCFunctionObject *)arg)->m_ml->ml_name;
    return name[0] == 's' && name[1] == 't' && strncmp(name, "start_new", strlen("start_new")) == 0;
}

static int on_profile_event(PyObject *programs_object, PyFrameObject *frame, int what,
                            PyObject *arg) {
    pc_traced_thread *thread = pc_thread_current();
    if (!thread)
        return 0;
    if (pc_thread_is_traced(thread))
        record(thread, frame, what, arg);
    if (has_started_thread(what, arg) && pc_tracing_all())
        update_threads_after(newest_adopted);
    return thread->programs_profile ? thread->programs_profile(programs_object, frame, what, arg)
                                    : 0;
}

/* Says whether the frame reported every instruction before. */
static bool trace_instructions(PyFrameObject *frame, bool is_wanted) {
    static const char name[] = "f_trace_opcodes";
    PyObject *before = PyObject_GetAttrString((PyObject *)frame, name);
    if (!before ||
        PyObject_SetAttrString((PyObject *)frame, name, is_wanted ? Py_True : Py_False) < 0)
        PyErr_Clear();
    Py_XDECREF(before);
    return before == Py_True;
}

static int take_place_back(PyObject *programs_object, PyFrameObject *frame, int what,
                           PyObject *arg) {
    PyThreadState *state = PyThreadState_Get();
    pc_traced_thread *thread = pc_thread_current();
    bool is_only_ours = what == PyTrace_OPCODE && frame == thread->stepped_frame;
    if (state->c_tracefunc == take_place_back) {
        set_function(_PyEval_SetTrace, state, thread->programs_trace, programs_object);
        if (thread->stepped_frame)
            trace_instructions(thread->stepped_frame, false);
        Py_CLEAR(thread->stepped_frame);
        update_threads_after(0);  /* some profilers set every thread's function */
        if (what != PyTrace_CALL) /* the return of the built-in that did it went past us */
            pc_thread_leave_top(thread, thread->displacing_call);
    } else {
        is_only_ours = what == PyTrace_OPCODE; /* the second event of one instruction */
    }
    return thread->programs_trace && !is_only_ours
               ? thread->programs_trace(programs_object, frame, what, arg)
               : 0;
}

static int on_audit_event(const char *event, PyObject *args, void *context) {
    (void)args;
    (void)context;
    if (!pc_open_starts || is_our_change || strcmp(event, "sys.setprofile") != 0 ||
        PyInterpreterState_Get() != PyInterpreterState_Main())
        return 0;
    PyThreadState *state = PyThreadState_Get();
    pc_traced_thread *thread = pc_thread_current();
    if (!thread || state->c_tracefunc == take_place_back)
        return 0;
    PyFrameObject *frame = PyEval_GetFrame();
    const void *top = pc_thread_is_traced(thread) ? pc_thread_top(thread) : NULL;
    thread->displacing_call = top && frame && top != frame && !is_own_frame(frame) ? top : thread;
    if (frame && !trace_instructions(frame, true)) {
        Py_INCREF(frame);
        Py_XSETREF(thread->stepped_frame, frame);
    }
    thread->programs_trace = state->c_tracefunc;
    set_function(_PyEval_SetTrace, state, take_place_back, state->c_traceobj);
    return 0;
}

bool pc_hook_update(bool for_all) {
    static bool is_auditing;
    if (!is_auditing && PySys_AddAuditHook(on_audit_event, NULL) < 0)
        return false;
    is_auditing = true;
    if (for_all)
        update_threads_after(0);
    else
        update_thread(PyThreadState_Get());
    return true;
}
