#include "writer/common/fatal_signals.h"

#include "base/bytes.h"
#include "base/clock.h"
#include "writer/common/divert.h"

#include <errno.h>
#include <stdatomic.h>
#include <unistd.h>

/* Launchers send SIGKILL a second or less later, and a program's handler needs that time itself. */
static const double timeout_before_handler = 0.25, timeout_before_death = 3;

typedef void signal_handler(int number, siginfo_t *info, void *context);

static __typeof__(sigaction) *next_sigaction;
static _Atomic pid_t catching_pid; /* a child of vfork shares these variables, and leaves them be */
static _Atomic pid_t dying_pid;
static void (*_Atomic dump_now)(double timeout);
static bool (*_Atomic defer_death)(int number);
static signal_handler *_Atomic programs_handlers[NSIG];

static bool is_fatal(int number) {
    static const int numbers[] = {SIGHUP,    SIGINT,  SIGQUIT, SIGUSR1, SIGUSR2,
                                  SIGPIPE,   SIGALRM, SIGTERM, SIGXCPU, SIGXFSZ,
                                  SIGVTALRM, SIGPROF, SIGIO,   SIGPWR,  SIGSTKFLT};
    for (size_t i = 0; i < PC_COUNT(numbers); i++)
        if (number == numbers[i])
            return true;
    return number >= SIGRTMIN && number <= SIGRTMAX;
}

/* The handlers */

void pc_fatal_signals_die(int number) {
    sigset_t only;
    sigset_t mask;
    struct sigaction ours;
    sigemptyset(&only);
    sigaddset(&only, number);
    next_sigaction(number, &(struct sigaction){.sa_handler = SIG_DFL}, &ours);
    pthread_sigmask(SIG_UNBLOCK, &only, &mask);
    raise(number);
    /* The first process of a container survives that. */
    pthread_sigmask(SIG_SETMASK, &mask, NULL);
    next_sigaction(number, &ours, NULL);
    if (dying_pid == getpid())
        dying_pid = 0;
}

void pc_fatal_signals_default_action(int number) {
    int saved_errno = errno;
    bool is_ours = catching_pid == getpid();
    void (*dump)(double) = is_ours ? dump_now : NULL;
    bool (*defer)(int) = is_ours ? defer_death : NULL;
    if (is_ours)
        dying_pid = getpid();
    if (dump)
        dump(timeout_before_death);
    if (!defer || !defer(number))
        pc_fatal_signals_die(number);
    errno = saved_errno;
}

void pc_fatal_signals_yield(void) {
    double deadline = pc_clock_now() + 2 * timeout_before_death;
    while (dying_pid == getpid() && pc_clock_now() < deadline)
        pc_clock_sleep(0.01);
}

static void wrap_present_action(int number);

static void call_programs_handler(int number, siginfo_t *info, void *context) {
    int saved_errno = errno;
    signal_handler *handler = programs_handlers[number];
    void (*dump)(double) = dump_now;
    struct sigaction present;
    if (next_sigaction(number, NULL, &present) == 0 && present.sa_handler == SIG_DFL)
        wrap_present_action(number); /* SA_RESETHAND has just put the default action back */
    if (number == SIGTERM && dump)
        dump(timeout_before_handler);
    errno = saved_errno;
    handler(number, info, context); /* as the kernel does, whether it takes one argument or three */
}

/* What the kernel gets, and what the program sees */

/* An ignored signal stays so: that interrupts no call, and is inherited through exec. */
static struct sigaction wrap(int number, struct sigaction action) {
    bool is_handler = action.sa_handler != SIG_IGN &&
                      action.sa_handler != pc_fatal_signals_default_action &&
                      action.sa_sigaction != call_programs_handler;
    if (action.sa_handler == SIG_DFL) {
        action.sa_handler = pc_fatal_signals_default_action;
        action.sa_flags = SA_RESTART | SA_ONSTACK;
        sigfillset(&action.sa_mask);
    } else if (is_handler && (number == SIGTERM || (unsigned)action.sa_flags & SA_RESETHAND)) {
        programs_handlers[number] = action.sa_sigaction;
        action.sa_sigaction = call_programs_handler;
    }
    return action;
}

static void unwrap(struct sigaction *action, signal_handler *programs_handler) {
    if (action->sa_handler == pc_fatal_signals_default_action)
        *action = (struct sigaction){.sa_handler = SIG_DFL};
    else if (action->sa_sigaction == call_programs_handler)
        action->sa_sigaction = programs_handler;
}

static void wrap_present_action(int number) {
    struct sigaction present;
    if (catching_pid != getpid() || next_sigaction(number, NULL, &present) != 0)
        return;
    struct sigaction wrapped = wrap(number, present);
    struct sigaction replaced;
    if (wrapped.sa_handler == present.sa_handler ||
        next_sigaction(number, &wrapped, &replaced) != 0)
        return;
    if (replaced.sa_handler != present.sa_handler) /* another thread got in between */
        next_sigaction(number, &replaced, NULL);
}

int pc_fatal_signals_sigaction(int number, const struct sigaction *action, struct sigaction *old) {
    if (!is_fatal(number))
        return next_sigaction(number, action, old);
    signal_handler *before = programs_handlers[number];
    struct sigaction wrapped;
    if (action && catching_pid == getpid()) {
        wrapped = wrap(number, *action);
        action = &wrapped;
    }
    int result = next_sigaction(number, action, old);
    if (result == 0 && old)
        unwrap(old, before);
    return result;
}

sighandler_t pc_fatal_signals_signal(__typeof__(signal) *next, int number, sighandler_t handler) {
    struct sigaction old = {.sa_handler = next(number, handler)};
    if (is_fatal(number)) {
        unwrap(&old, programs_handlers[number]);
        wrap_present_action(number);
    }
    return old.sa_handler;
}

/* Starting */

static __typeof__(signal) *next_signal, *next_sysv_signal, *next_sigset;

static sighandler_t on_signal_call(int number, sighandler_t handler) {
    return pc_fatal_signals_signal(next_signal, number, handler);
}

static sighandler_t on_sysv_signal_call(int number, sighandler_t handler) {
    return pc_fatal_signals_signal(next_sysv_signal, number, handler);
}

static sighandler_t on_sigset_call(int number, sighandler_t handler) {
    return pc_fatal_signals_signal(next_sigset, number, handler);
}

static void divert_calls(void) {
    const pc_diverted_function functions[] = {
        {"sigaction", pc_fatal_signals_sigaction, (void **)&next_sigaction},
        {"signal", on_signal_call, (void **)&next_signal},
        {"__sysv_signal", on_sysv_signal_call, (void **)&next_sysv_signal},
        {"sigset", on_sigset_call, (void **)&next_sigset},
    };
    pc_divert_functions(functions, PC_COUNT(functions));
}

static void note_process(void) {
    catching_pid = getpid();
}

void pc_fatal_signals_set_next(__typeof__(sigaction) *next) {
    next_sigaction = next;
}

void pc_fatal_signals_catch(void (*dump)(double timeout)) {
    dump_now = dump;
    if (catching_pid)
        return;
    if (!next_sigaction)
        divert_calls();
    if (!next_sigaction)
        return;
    note_process();
    pthread_atfork(NULL, NULL, note_process);
    for (int number = 1; number < NSIG; number++)
        if (is_fatal(number))
            wrap_present_action(number);
}

void pc_fatal_signals_defer(bool (*defer)(int number)) {
    defer_death = defer;
}
