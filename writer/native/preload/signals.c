#include "writer/native/preload/signals.h"

#include "writer/common/fatal_signals.h"
#include "writer/native/interpose.h"
#include "writer/native/process.h"

static atomic_bool is_claimed;
static struct sigaction programs_action; /* for PC_SAMPLE_SIGNAL */

static __typeof__(sigaction) *next_sigaction(void) {
    return PC_NEXT(sigaction);
}

static __typeof__(signal) *next_signal(void) {
    return PC_NEXT(signal);
}

static __typeof__(signal) *next_sysv_signal(void) {
    return PC_NEXT(__sysv_signal);
}

static __typeof__(sigprocmask) *next_sigprocmask(void) {
    return PC_NEXT(sigprocmask);
}

static __typeof__(pthread_sigmask) *next_pthread_sigmask(void) {
    return PC_NEXT(pthread_sigmask);
}

void pc_signals_claim(void (*handler)(int, siginfo_t *, void *)) {
    /* Looked up now, since their first use may be in a handler. */
    pc_fatal_signals_set_next(next_sigaction());
    next_signal();
    next_sysv_signal();
    next_sigprocmask();
    next_pthread_sigmask();
    struct sigaction action = {.sa_sigaction = handler,
                               .sa_flags = SA_SIGINFO | SA_RESTART | SA_ONSTACK};
    sigfillset(&action.sa_mask);
    is_claimed = next_sigaction()(PC_SAMPLE_SIGNAL, &action, &programs_action) == 0;
}

void pc_signals_pass_on(int signal, siginfo_t *info, void *context) {
    struct sigaction action = programs_action;
    if (action.sa_handler == SIG_IGN)
        return;
    if (action.sa_handler == SIG_DFL) {
        pc_fatal_signals_default_action(signal);
    } else if (action.sa_flags & SA_SIGINFO) {
        action.sa_sigaction(signal, info, context);
    } else {
        action.sa_handler(signal);
    }
}

void pc_signals_unblock(void) {
    sigset_t ours;
    sigemptyset(&ours);
    sigaddset(&ours, PC_SAMPLE_SIGNAL);
    next_pthread_sigmask()(SIG_UNBLOCK, &ours, NULL);
}

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)

PC_WRAPPER int sigaction(int signal, const struct sigaction *action, struct sigaction *old) {
    if (!is_claimed)
        return next_sigaction()(signal, action, old);
    if (signal != PC_SAMPLE_SIGNAL || !pc_process_is_ours())
        return pc_fatal_signals_sigaction(signal, action, old);
    struct sigaction before = programs_action;
    if (action)
        programs_action = *action;
    if (old)
        *old = before;
    return 0;
}

static sighandler_t set_handler(__typeof__(signal) *next, int number, sighandler_t handler,
                                int flags) {
    if (!is_claimed || handler == SIG_ERR)
        return next(number, handler);
    if (number != PC_SAMPLE_SIGNAL)
        return pc_fatal_signals_signal(next, number, handler);
    struct sigaction action = {.sa_handler = handler, .sa_flags = flags};
    struct sigaction old;
    return sigaction(number, &action, &old) == 0 ? old.sa_handler : SIG_ERR;
}

PC_WRAPPER sighandler_t signal(int number, sighandler_t handler) {
    return set_handler(next_signal(), number, handler, SA_RESTART);
}

/* What `signal` stands for in strict ISO C, as with -std=c11. */
PC_WRAPPER sighandler_t __sysv_signal(int number, sighandler_t handler) {
    return set_handler(next_sysv_signal(), number, handler, (int)(SA_RESETHAND | SA_NODEFER));
}

/* Older names and forms, which would otherwise show our handlers. */

PC_WRAPPER __typeof__(signal) bsd_signal;
sighandler_t bsd_signal(int number, sighandler_t handler) {
    return signal(number, handler);
}

PC_WRAPPER sighandler_t sysv_signal(int number, sighandler_t handler) {
    return __sysv_signal(number, handler);
}

PC_WRAPPER sighandler_t sigset(int number, sighandler_t handler) {
    return set_handler(dlsym(RTLD_NEXT, "sigset"), number, handler, 0);
}

/* A blocked sample would be booked to the wrong code, and would wake sigwait or sigsuspend. */
static const sigset_t *without_ours(int how, const sigset_t *set, sigset_t *copy) {
    if (!set || how == SIG_UNBLOCK || !is_claimed)
        return set;
    *copy = *set;
    sigdelset(copy, PC_SAMPLE_SIGNAL);
    return copy;
}

PC_WRAPPER int sigprocmask(int how, const sigset_t *set, sigset_t *old) {
    sigset_t copy;
    return next_sigprocmask()(how, without_ours(how, set, &copy), old);
}

PC_WRAPPER int pthread_sigmask(int how, const sigset_t *set, sigset_t *old) {
    sigset_t copy;
    return next_pthread_sigmask()(how, without_ours(how, set, &copy), old);
}

// NOLINTEND(readability-inconsistent-declaration-parameter-name)
