#include "writer/python/trace/exit_hooks.h"

#include "writer/common/fatal_signals.h"
#include "writer/common/threads.h"
#include "writer/python/trace/intercept.h"

#include <dlfcn.h>
#include <link.h>
#include <semaphore.h>
#include <stdatomic.h>

/* Seconds. A launcher's SIGKILL soon follows its SIGTERM; nothing hurries the other endings. */
static const double signal_timeout = 3, exit_timeout = 10;

/* os._exit */

typedef PyObject *fast_function(PyObject *, PyObject *const *, Py_ssize_t, PyObject *);

static void (*os_exit_callback)(void);
static pc_builtin_replacement os_exit;

static PyObject *on_exit_call(PyObject *self, PyObject *const *args, Py_ssize_t count,
                              PyObject *names) {
    if (count + (names ? PyTuple_GET_SIZE(names) : 0) == 1 && PyIndex_Check(args[0]))
        os_exit_callback();
    return ((fast_function *)(void (*)(void))os_exit.original)(self, args, count, names);
}

void pc_before_os_exit(void (*callback)(void)) {
    os_exit_callback = callback;
    pc_replace_builtin(&os_exit, "posix", "_exit", METH_FASTCALL | METH_KEYWORDS,
                       (PyCFunction)(void (*)(void))on_exit_call);
}

/* exit and MPI_Abort. A communicator is an int or a pointer, and either travels in one register. */

typedef int abort_function(uintptr_t communicator, int status);
static abort_function on_abort;

static pc_exit_callback *abort_callback;

static void before_abort(void) {
    if (abort_callback)
        abort_callback(exit_timeout);
    pc_fatal_signals_yield();
}

/* Python loads extensions, and so their MPI library, outside the scope that dlsym can search. */
static abort_function *find_real_abort(void) {
    struct link_map *library = NULL;
    dlinfo(dlopen(NULL, RTLD_LAZY), RTLD_DI_LINKMAP, &library);
    for (; library; library = library->l_next) {
        void *handle = dlopen(library->l_name, RTLD_LAZY | RTLD_NOLOAD);
        abort_function *found = handle ? (abort_function *)dlsym(handle, "PMPI_Abort") : NULL;
        if (found && found != on_abort)
            return found;
    }
    return NULL;
}

static int on_abort(uintptr_t communicator, int status) {
    before_abort();
    abort_function *real = find_real_abort();
    if (!real)
        _exit(status);
    return real(communicator, status);
}

/* Fortran's bindings call the second. */
__attribute__((visibility("default"), alias("on_abort"))) abort_function MPI_Abort, PMPI_Abort;

void pc_before_abort(pc_exit_callback *callback) {
    abort_callback = callback;
    atexit(before_abort);
    Dl_info self;
    if (dladdr(&abort_callback, &self)) /* puts our MPI_Abort ahead of any that is loaded later */
        dlopen(self.dli_fname, RTLD_LAZY | RTLD_NOLOAD | RTLD_GLOBAL);
}

/* Fatal signals */

static pc_exit_callback *signal_callback;
static sem_t signal_came;
static atomic_int fatal_signal;
static _Atomic pid_t awaiting_process;

/* Keeps the main thread from going on with a program that should be dead. */
static int block_main_thread(void *unused) {
    (void)unused;
    if (pc_is_unseen()) /* it may be stopping the engine, which the dump has to wait for */
        return 0;
    PyThreadState *state = PyEval_SaveThread();
    pc_fatal_signals_yield();
    PyEval_RestoreThread(state);
    return 0;
}

static bool defer_death(int number) {
    if (awaiting_process != getpid() || !Py_IsInitialized())
        return false;
    if (atomic_compare_exchange_strong(&fatal_signal, &(int){0}, number)) {
        sem_post(&signal_came);
        /* Should this wait for a lock that the handler interrupted, the signal ends that too. */
        Py_AddPendingCall(block_main_thread, NULL);
    }
    return true;
}

static void *await_signal(void *unused) {
    while (sem_wait(&signal_came) != 0)
        continue;
    signal_callback(signal_timeout);
    awaiting_process = 0;
    pc_fatal_signals_die(fatal_signal);
    return unused;
}

void pc_before_fatal_signal(pc_exit_callback *callback) {
    signal_callback = callback;
    fatal_signal = 0;
    sem_init(&signal_came, 0, 0);
    pthread_t thread;
    pc_error ignored; /* signals then just have their usual effect */
    if (!pc_thread_start(&thread, await_signal, NULL, &ignored))
        return;
    awaiting_process = getpid();
    pc_fatal_signals_defer(defer_death);
}
