#include "writer/native/preload/sampler.h"

#include "base/clock.h"
#include "base/env/sampler_env.h"
#include "writer/common/peer.h"
#include "writer/common/warn.h"
#include "writer/native/counters.h"
#include "writer/native/preload/signal_stack.h"
#include "writer/native/preload/signals.h"
#include "writer/native/process.h"

#include <errno.h>
#include <sys/syscall.h>
#include <unistd.h>

typedef struct {
    bool has_timer;
    timer_t timer;
    int64_t due_ns;     /* the thread's CPU time at which its next sample is due */
    uint32_t last_node; /* of the last sample, or PC_NONE */
    bool is_peer_timed; /* at the last sample, another writer timed this thread */
    uintptr_t routine;  /* where the thread started; or 0 */
    pc_stack stack;     /* not on the thread's own, which may be small */
} sampled_thread;

static int64_t period_ns;
static pthread_key_t thread_exit_key;
static PC_THREAD_LOCAL _Atomic(sampled_thread *) self;
static PC_THREAD_LOCAL const void *interrupted; /* the context of the sample under way */

static void add_samples(const sampled_thread *thread, uint32_t node, uint64_t count) {
    pc_cct[node].samples += count;
    if (thread->is_peer_timed)
        pc_cct_peer_samples[node] += count;
}

static uint32_t present_node(pc_stack *stack) {
    const pc_sampled_thread *thread = pc_this_thread;
    const pc_counter *call = thread ? thread->call : NULL;
    if (call)
        return call->node;
    pc_stack_walk(stack, interrupted);
    return pc_stack_node(stack, thread ? thread->region->node : PC_CCT_ROOT);
}

static void find_sampled_node(void) {
    self->last_node = present_node(&self->stack);
    self->is_peer_timed = pc_peer_times_this_thread();
}

static void on_signal(int signal, siginfo_t *info, void *context) {
    if (info->si_code != SI_TIMER || info->si_value.sival_ptr != &period_ns) {
        pc_signals_pass_on(signal, info, context);
    } else if (self) {
        /* The timer fires at most once in a tick of the kernel, and counts what it skipped. */
        int64_t count = 1 + (int64_t)info->si_overrun;
        self->due_ns += count * period_ns;
        if (pc_is_unsampled)
            return;
        int saved = errno;
        interrupted = context;
        pc_signal_stack_call(find_sampled_node);
        add_samples(self, self->last_node, (uint64_t)count);
        errno = saved;
    }
}

/* What came due since the kernel's last tick. For a short-lived thread, that is all of its time. */
static void add_owed_samples(const sampled_thread *thread) {
    int64_t late_ns = pc_nanoseconds(CLOCK_THREAD_CPUTIME_ID) - thread->due_ns;
    if (late_ns < 0)
        return;
    uint32_t node = thread->last_node;
    if (node == PC_NONE && thread->routine)
        node = pc_cct_find(PC_CCT_CODE, (pc_cct_key){.address = thread->routine});
    if (node != PC_NONE)
        add_samples(thread, node, (uint64_t)(1 + late_ns / period_ns));
}

static void remove_thread(void *context) {
    sampled_thread *thread = context;
    self = NULL;
    if (thread->has_timer) {
        timer_delete(thread->timer);
        add_owed_samples(thread);
    }
    pc_signal_stack_destroy();
    free(thread);
}

static void start(void) {
    period_ns = (int64_t)(1e9 / pc_process_setting(PC_SETTING_RATE, 1, PC_SAMPLER_RATE_MAX,
                                                   PC_SAMPLER_RATE));
    pthread_key_create(&thread_exit_key, remove_thread);
    pc_stack_prepare();
    pc_signals_claim(on_signal);
}

int64_t pc_sampler_start(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, start);
    return period_ns;
}

static void start_timer(sampled_thread *thread) {
    static atomic_bool has_warned;
    struct sigevent event = {.sigev_notify = SIGEV_THREAD_ID,
                             .sigev_signo = PC_SAMPLE_SIGNAL,
                             .sigev_value.sival_ptr = &period_ns};
    event._sigev_un._tid = (pid_t)syscall(SYS_gettid);
    /* A first sample at any point of the period gives short-lived threads their share. */
    uint64_t scatter = (uint64_t)pc_nanoseconds(CLOCK_MONOTONIC) * 0x9E3779B97F4A7C15U >> 32;
    thread->due_ns =
        pc_nanoseconds(CLOCK_THREAD_CPUTIME_ID) + 1000 + (int64_t)(scatter % (uint64_t)period_ns);
    thread->last_node = PC_NONE;
    thread->is_peer_timed = false;
    struct itimerspec times = {.it_interval = pc_clock_timespec((double)period_ns * 1e-9),
                               .it_value = pc_clock_timespec((double)thread->due_ns * 1e-9)};
    thread->has_timer = timer_create(CLOCK_THREAD_CPUTIME_ID, &event, &thread->timer) == 0;
    if (!thread->has_timer || timer_settime(thread->timer, TIMER_ABSTIME, &times, NULL) != 0)
        pc_warn_once(&has_warned, "a thread is not sampled, for want of a timer: %s",
                     strerror(errno));
}

void pc_sampler_add_thread(uintptr_t routine) {
    sampled_thread *thread = self ? NULL : malloc(sizeof *thread);
    if (!thread)
        return;
    pc_sampler_start();
    if (!pc_signal_stack_create()) {
        free(thread);
        return;
    }
    thread->stack.len = 0;
    thread->routine = routine;
    self = thread;
    pthread_setspecific(thread_exit_key, thread);
    pc_signals_unblock();
    start_timer(thread);
}

void pc_sampler_restart(void) {
    if (self)
        start_timer(self);
}

pc_stack *pc_sampler_stack(void) {
    pc_sampler_add_thread(0);
    return self ? &self->stack : NULL;
}
