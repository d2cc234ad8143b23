#include "writer/native/preload/sampler.h"

#include "base/clock.h"
#include "base/env/sampler_env.h"
#include "writer/common/other_writer.h"
#include "writer/common/warn.h"
#include "writer/native/live_threads.h"
#include "writer/native/preload/signal_stack.h"
#include "writer/native/preload/signals.h"
#include "writer/native/process.h"

#include <errno.h>

typedef struct {
    bool has_timer;
    timer_t timer;
    /* Of the sample under way: the signal's context, and the node. */
    const void *interrupted;
    uint32_t found;
    int64_t rests_until; /* no stack is walked before this reading of the monotonic clock */
    uint32_t skipped;    /* samples that came meanwhile, and count towards the next */
    pc_stack stack;      /* not on the thread's own, which may be small */
} sampled_thread;

static int64_t period_ns;
static pthread_key_t thread_exit_key;
static PC_THREAD_LOCAL _Atomic(sampled_thread *) self;

static uint32_t present_node(pc_stack *stack) {
    const pc_thread_counters *thread = pc_this_thread;
    const pc_counter *call = thread ? thread->call : NULL;
    if (call)
        return call->node;
    pc_stack_walk(stack, self->interrupted);
    return pc_stack_node(stack, thread ? thread->region->node : PC_CCT_ROOT);
}

static void find_sampled_node(void) {
    self->found = present_node(&self->stack);
    pc_this_timed_thread->is_timed_by_other = pc_other_writer_times_this_thread();
}

/* A walk that took longer than the period would leave the program no time at all, so each is
 * followed by a rest. That has a limit, since the thread may have been stopped during the walk. */
static void take_sample(pc_timed_thread *thread, uint32_t count, const void *context) {
    enum { REST_FOR_EACH_WALK = 4, LONGEST_REST_NS = 50000000 };
    int64_t start_ns = pc_nanoseconds(CLOCK_MONOTONIC);
    self->skipped += count;
    if (start_ns < self->rests_until)
        return;
    int saved = errno;
    self->interrupted = context;
    self->found = PC_NONE;
    if (!pc_is_unsampled)
        pc_signal_stack_call(find_sampled_node);
    pc_timed_thread_add_sample(
        thread, (pc_stack_sample){self->found, self->skipped, thread->is_timed_by_other});
    self->skipped = 0;
    int64_t end_ns = pc_nanoseconds(CLOCK_MONOTONIC);
    self->rests_until = end_ns + PC_MIN(REST_FOR_EACH_WALK * (end_ns - start_ns), LONGEST_REST_NS);
    errno = saved;
}

static void on_signal(int signal, siginfo_t *info, void *context) {
    if (info->si_code != SI_TIMER || info->si_value.sival_ptr != &period_ns)
        pc_signals_pass_on(signal, info, context);
    else if (self && pc_this_timed_thread) /* the timer counts the periods that it skipped */
        take_sample(pc_this_timed_thread, 1 + (uint32_t)info->si_overrun, context);
}

static void remove_thread(void *context) {
    sampled_thread *thread = context;
    self = NULL;
    if (thread->has_timer)
        timer_delete(thread->timer);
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
    event._sigev_un._tid = pc_thread_id();
    thread->rests_until = 0;
    thread->skipped = 0;
    /* A first sample at any point of the period gives short-lived threads their share. */
    uint64_t scatter = (uint64_t)pc_nanoseconds(CLOCK_MONOTONIC) * 0x9E3779B97F4A7C15U >> 32;
    int64_t first_ns = 1000 + (int64_t)(scatter % (uint64_t)period_ns);
    struct itimerspec times = {.it_interval = pc_clock_timespec((double)period_ns * 1e-9),
                               .it_value = pc_clock_timespec((double)first_ns * 1e-9)};
    thread->has_timer = timer_create(CLOCK_THREAD_CPUTIME_ID, &event, &thread->timer) == 0;
    if (!thread->has_timer || timer_settime(thread->timer, 0, &times, NULL) != 0)
        pc_warn_once(&has_warned, "a thread is not sampled, for want of a timer: %s",
                     strerror(errno));
}

void pc_sampler_add_thread(uintptr_t routine) {
    sampled_thread *thread = self ? NULL : malloc(sizeof *thread);
    if (!thread)
        return;
    pc_sampler_start();
    pc_timed_thread *timed = pc_live_threads_add(routine);
    if (!timed || !pc_signal_stack_create()) {
        free(thread);
        return;
    }
    timed->is_sampled = true;
    thread->stack.own = pc_stack_of_this_thread();
    self = thread;
    pthread_setspecific(thread_exit_key, thread);
    pc_signals_unblock();
    start_timer(thread);
}

void pc_sampler_restart(void) {
    if (self)
        start_timer(self);
}

uint32_t pc_sampler_find_own(void) {
    if (!self || atomic_exchange(&pc_is_unsampled, true))
        return PC_NONE;
    pc_stack_walk(&self->stack, NULL);
    const pc_thread_counters *thread = pc_this_thread;
    uint32_t node = pc_stack_node(&self->stack, thread ? thread->region->node : PC_CCT_ROOT);
    pc_is_unsampled = false;
    return node;
}

pc_stack *pc_sampler_stack(void) {
    pc_sampler_add_thread(0);
    return self ? &self->stack : NULL;
}
