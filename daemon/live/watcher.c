#include "daemon/live/watcher.h"

#include "base/clock.h"
#include "base/log.h"
#include "job/rpc/collective.h"
#include "mpi/init.h"
#include "proto/pcprof/pcprof.h"

/* A look takes two sequence numbers. At the odd one all nodes list their files, and rank 0 then
 * plans. Rank 0 gives out the even one when the odd one is confirmed, and all read by that plan. */
enum { STEPS_PER_LOOK = 2 };
/* A detailed sum is slow by nature, and would be given up if it made its maker stale. */
static const double detail_extra_time = 30;

static bool is_root(const pc_watch *watch) {
    return watch->protocol.topology->position == 0;
}

static void run_cycle(pc_work *work) {
    pc_watch *watch = (pc_watch *)work;
    pc_poll_cycle *cycle = &watch->cycle;
    if (pc_poll_cycle_run(&watch->watcher, cycle, &watch->outcome) || cycle->is_cancelled)
        watch->outcome.code = PC_OK;
    if (cycle->has_sum && is_root(watch)) {
        watch->made = pc_snapshot_create(&cycle->sum, &watch->outcome);
    } else if (cycle->has_sum) {
        pc_pcprof_encode(&cycle->sum, &watch->encoded);
        if (!pc_buffer_finish(&watch->encoded, &watch->outcome))
            pc_buffer_free(&watch->encoded);
    }
}

static void copy_if_new(bool *is_new, pc_buffer *to, const pc_buffer *from) {
    if (*is_new)
        pc_buffer_add_bytes(to, pc_buffer_bytes(from));
    *is_new = to->failure;
}

static bool has_work(const pc_watch *watch) {
    const pc_tree_protocol *protocol = &watch->protocol;
    for (size_t i = 0; i < protocol->topology->child_count; i++)
        if (protocol->children[i].subtotal.len)
            return true;
    return watch->should_list || watch->should_scan || protocol->has_new_plan ||
           protocol->has_new_directories || watch->listed != protocol->command.sequence ||
           watch->confirmed != pc_tree_protocol_confirmed(protocol) ||
           (is_root(watch) && protocol->listings.len);
}

static void prepare_cycle(pc_watch *watch) {
    pc_tree_protocol *protocol = &watch->protocol;
    pc_poll_cycle *cycle = &watch->cycle;
    bool is_asked = watch->listed != protocol->command.sequence;
    /* What was found is read before more is sought, however long a listing takes. */
    cycle->lists =
        !watch->should_scan && (watch->should_list || is_asked || protocol->has_new_directories);
    cycle->scans = cycle->lists || watch->should_scan || protocol->has_new_plan;
    cycle->generation = protocol->command.generation;
    watch->should_scan = false;
    watch->should_list = !cycle->lists && (watch->should_list || protocol->has_new_directories);
    watch->listed = cycle->lists ? protocol->command.sequence : watch->listed;
    watch->confirmed = pc_tree_protocol_confirmed(protocol);
    cycle->is_thorough =
        cycle->lists && is_asked && protocol->command.sequence % STEPS_PER_LOOK == 0;
    cycle->probes_all = is_asked && !cycle->is_thorough;
    cycle->has_unplanned = pc_tree_protocol_errors(protocol).unplanned_files;
    /* Until all nodes have listed, a shared directory would pass for rank 0's own. */
    cycle->may_plan = watch->confirmed >= watch->first_sequence;
    copy_if_new(&protocol->has_new_directories, &cycle->known, &protocol->root_directories);
    copy_if_new(&protocol->has_new_plan, &cycle->plan, &protocol->plan);
    if (is_root(watch))
        pc_buffer_swap(&cycle->listings, &protocol->listings);
    for (size_t i = 0; i < protocol->topology->child_count; i++)
        pc_buffer_swap(&cycle->subtotals[i], &protocol->children[i].subtotal);
}

static bool can_make_detail(const pc_watch *watch) {
    const pc_tree_protocol *protocol = &watch->protocol;
    for (size_t i = 0; i < protocol->topology->child_count; i++)
        if (protocol->children[i].detail.request != protocol->command.detail)
            return false;
    return watch->detail_request != protocol->command.detail;
}

static void prepare_detail(pc_watch *watch) {
    pc_tree_protocol *protocol = &watch->protocol;
    watch->cycle.generation = protocol->command.generation;
    watch->cycle.detail = protocol->command.keep;
    watch->detail_request = protocol->command.detail;
    for (size_t i = 0; i < protocol->topology->child_count; i++)
        pc_buffer_swap(&watch->cycle.subtotals[i], &protocol->children[i].detail.body);
}

static void on_poll(uv_timer_t *timer);

static void advance(pc_watch *watch) {
    pc_tree_protocol *protocol = &watch->protocol;
    if (is_root(watch) && protocol->sequence == protocol->command.sequence) {
        if (protocol->sequence % STEPS_PER_LOOK)
            protocol->command.sequence++;
        else if (watch->looks_again)
            pc_watch_look(watch);
    }
    /* Other nodes list only once they know what rank 0 lists. */
    bool is_early = is_root(watch) && pc_topology_nodes(protocol->topology) > 1 &&
                    !protocol->root_directories.len && !watch->logged.code &&
                    !protocol->command.ends;
    double pause = is_early ? protocol->heartbeat : pc_tree_protocol_poll(protocol);
    uv_timer_start(&watch->poll_timer, on_poll, pc_milliseconds(pause), 0);
    /* The two kinds of cycle take turns, so that neither starves the other. */
    bool is_free = !protocol->busy_since && !protocol->command.ends && protocol->command.sequence;
    bool is_detail = can_make_detail(watch) && !(watch->was_detail && has_work(watch));
    if (is_free && (is_detail || has_work(watch))) {
        watch->was_detail = is_detail;
        protocol->extra_time = is_detail ? detail_extra_time : 0;
        if (is_detail)
            prepare_detail(watch);
        else
            prepare_cycle(watch);
        protocol->busy_since = protocol->clock();
        pc_work_queue_submit(&watch->queue, &watch->work);
    }
    watch->notify(watch->context);
}

static void on_poll(uv_timer_t *timer) {
    advance(timer->data);
}

static void on_look(uv_timer_t *timer) {
    pc_watch *watch = timer->data;
    watch->should_list = true;
    advance(watch);
}

static void publish(pc_watch *watch) {
    pc_tree_protocol *protocol = &watch->protocol;
    pc_poll_cycle *cycle = &watch->cycle;
    if (cycle->new_plan.len)
        pc_tree_protocol_set_plan(protocol, &cycle->new_plan);
    pc_buffer_add_bytes(&protocol->listings, pc_buffer_bytes(&cycle->new_listing));
    if (watch->made || watch->encoded.len) {
        protocol->dumps.len = 0;
        pc_rankset_unite(&protocol->dumps,
                         watch->made ? &watch->made->profile.ranks : &cycle->sum.ranks);
        pc_buffer_swap(&protocol->subtotal, &watch->encoded);
        pc_snapshot_release(watch->snapshot);
        watch->snapshot = pc_snapshot_hold(watch->made);
        protocol->has_news = true;
    }
    protocol->has_rewrites =
        pc_file_poller_has_rewrites(&watch->watcher.poller, watch->watcher.sums);
    pc_file_poller_find_flaws(&watch->watcher.poller, &protocol->errors);
    /* Only a cycle that does everything shows that a failure has passed. */
    if (watch->outcome.code || (cycle->lists && cycle->is_finished))
        protocol->errors.failure = watch->outcome;
    watch->should_scan = !cycle->is_finished && !watch->outcome.code;
    uint64_t sequence = PC_MIN(watch->listed, watch->confirmed);
    if (!watch->should_scan && sequence > protocol->sequence) {
        protocol->sequence = sequence;
        protocol->has_news = true;
    }
}

/* Those who want the same as the first share one sum. */
static void start_next_detail(pc_watch *watch) {
    pc_detail_request *first = watch->detail_requests;
    if (!first || first->is_started)
        return;
    for (pc_detail_request *request = first; request; request = request->next)
        request->is_started = request->keep == first->keep;
    watch->protocol.command.detail++;
    watch->protocol.command.keep = first->keep;
    uv_timer_start(&watch->poll_timer, on_poll, 0, 0);
}

static void publish_detail(pc_watch *watch) {
    pc_tree_protocol *protocol = &watch->protocol;
    if (watch->detail_request != protocol->command.detail)
        return;
    protocol->detail.request = watch->detail_request;
    pc_buffer_swap(&protocol->detail.body, &watch->encoded);
    protocol->has_news = true;
    for (pc_detail_request **link = &watch->detail_requests; *link;) {
        pc_detail_request *request = *link;
        if (request->is_started) {
            *link = request->next;
            request->failure = watch->outcome;
            request->done(request, watch->made);
        } else {
            link = &request->next;
        }
    }
    start_next_detail(watch);
}

static void end_cycle(pc_work *work) {
    pc_watch *watch = (pc_watch *)work;
    if (watch->outcome.code && strcmp(watch->outcome.text, watch->logged.text) != 0) {
        pc_log_error("%s", watch->outcome.text);
        watch->logged = watch->outcome;
    }
    if (watch->cycle.new_known.len) {
        pc_tree_protocol_set_directories(&watch->protocol, &watch->cycle.new_known);
        watch->protocol.has_new_directories = false; /* it is news only to the others */
    }
    if (watch->cycle.detail)
        publish_detail(watch);
    else if (watch->cycle.generation == watch->protocol.command.generation)
        publish(watch);
    pc_snapshot_release(watch->made);
    watch->made = NULL;
    pc_buffer_free(&watch->encoded);
    pc_poll_cycle_free(&watch->cycle);
    watch->protocol.busy_since = 0;
    advance(watch);
}

static void begin(pc_watch *watch, uv_loop_t *loop, pc_clock *clock) {
    pc_error err;
    if (!pc_tree_protocol_open(&watch->protocol, watch->watcher.topology, watch->interval, clock,
                               &err))
        pc_mpi_session_fail(watch->watcher.topology, &err);
    watch->work = (pc_work){run_cycle, end_cycle};
    watch->queue = (pc_work_queue){loop, 1};
    watch->look_timer.data = watch->poll_timer.data = watch;
    uv_timer_init(loop, &watch->look_timer);
    uv_timer_init(loop, &watch->poll_timer);
    uv_update_time(loop);
    uv_timer_start(&watch->look_timer, on_look, 0, pc_milliseconds(watch->interval));
}

/* The request that starts it all is a step with no work and no result. */

static void pack_request(const void *state, const pc_child *child, pc_buffer *out) {
    (void)child;
    const pc_watch *watch = state;
    const pc_merge_options *options = watch->watcher.options;
    pc_merge_options_pack(options, out);
    pc_texts_pack(options->inputs.items, options->inputs.len, out);
    pc_pack_uint(out, pc_milliseconds(watch->interval));
}

static void pack_nothing(const void *state, pc_buffer *out) {
    (void)state;
    (void)out;
}

static bool absorb_nothing(void *state, pc_unpacker *in, pc_error *err) {
    (void)state;
    return pc_unpack_finish(in, err);
}

static pc_collective step_of(pc_watch *watch) {
    return (pc_collective){PC_RPC_WATCH, watch, pack_request, NULL, pack_nothing, absorb_nothing};
}

bool pc_watch_start(pc_watch *watch, uv_loop_t *loop, const pc_commit *commit, double interval,
                    pc_clock *clock, void (*notify)(void *context), void *context, pc_error *err) {
    watch->watcher = (pc_watcher){commit->topology, commit->options, commit};
    watch->interval = interval;
    watch->notify = notify;
    watch->context = context;
    pc_collective step = step_of(watch);
    if (!pc_watcher_check(&watch->watcher, err))
        return false;
    if (!pc_collective_run(commit->topology, &step, err)) /* the others are watching already */
        pc_mpi_session_fail(commit->topology, err);
    begin(watch, loop, clock);
    watch->first_sequence = 1;
    return true;
}

uint64_t pc_watch_look(pc_watch *watch) {
    uint64_t *sequence = &watch->protocol.command.sequence;
    /* A look that has begun may have listed too early for this one, and must still get to read. */
    watch->looks_again = *sequence % STEPS_PER_LOOK;
    uv_timer_start(&watch->poll_timer, on_poll, 0, 0);
    if (watch->looks_again)
        return *sequence + STEPS_PER_LOOK + 1;
    ++*sequence;
    return *sequence + 1;
}

bool pc_watch_has_looked(const pc_watch *watch, uint64_t sequence) {
    return watch->protocol.sequence >= sequence && watch->protocol.sequence > watch->first_sequence;
}

uint64_t pc_watch_forget(pc_watch *watch) {
    pc_tree_protocol_begin_generation(&watch->protocol, watch->protocol.command.generation + 1);
    pc_snapshot_release(watch->snapshot);
    watch->snapshot = NULL;
    /* A look that has begun is void, and those who wait for it get this one. */
    watch->protocol.command.sequence += watch->protocol.command.sequence % STEPS_PER_LOOK;
    uint64_t sequence = pc_watch_look(watch);
    watch->first_sequence = sequence - 1;
    return sequence;
}

void pc_watch_request_detail(pc_watch *watch, pc_detail_request *request) {
    pc_detail_request **end = &watch->detail_requests;
    while (*end)
        end = &(*end)->next;
    request->is_started = false;
    request->next = NULL;
    *end = request;
    start_next_detail(watch);
}

void pc_watch_cancel_details(pc_watch *watch) {
    watch->cycle.is_cancelled = watch->cycle.detail != 0;
    while (watch->detail_requests) {
        pc_detail_request *request = watch->detail_requests;
        watch->detail_requests = request->next;
        request->done(request, NULL);
    }
}

void pc_watch_end(pc_watch *watch) {
    watch->protocol.command.ends = true;
    uv_timer_start(&watch->poll_timer, on_poll, 0, 0);
}

bool pc_watch_has_ended(const pc_watch *watch) {
    return pc_tree_protocol_has_ended(&watch->protocol) && !watch->protocol.busy_since;
}

void pc_watch_free(pc_watch *watch) {
    pc_tree_protocol_close(&watch->protocol);
    pc_watcher_free(&watch->watcher);
    pc_snapshot_release(watch->snapshot);
}

static void stop_if_ended(void *context) {
    pc_watch *watch = context;
    if (pc_watch_has_ended(watch))
        uv_stop(watch->queue.loop);
}

/* If this process just died, the launcher would kill rank 0 before it has saved. */
static void ask_to_stop(uv_signal_t *handle, int number) {
    (void)number;
    pc_tree_protocol *protocol = handle->data;
    protocol->wants_stop = protocol->has_news = true;
}

void pc_watch_follow(pc_topology *topology, pc_unpacker *request) {
    static const int stop_signals[] = {SIGINT, SIGTERM};
    pc_merge_options options = {0};
    pc_watch watch = {.watcher = {topology, &options}, .notify = stop_if_ended, .context = &watch};
    pc_merge_options_unpack(&options, request);
    pc_texts_unpack(&options.inputs, &options.arena, request);
    watch.interval = (double)pc_unpack_uint(request) / 1e3;
    uv_loop_t loop;
    pc_unpack_allocated(request, uv_loop_init(&loop) == 0);
    signal(SIGUSR1, SIG_IGN); /* the launcher sends rank 0's signal to all */
    pc_collective step = step_of(&watch);
    pc_collective_follow(topology, &step, request);
    uv_signal_t handles[PC_COUNT(stop_signals)];
    for (size_t i = 0; i < PC_COUNT(stop_signals); i++) {
        uv_signal_init(&loop, &handles[i]);
        handles[i].data = &watch.protocol;
        uv_signal_start(&handles[i], ask_to_stop, stop_signals[i]);
    }
    begin(&watch, &loop, pc_clock_now);
    uv_run(&loop, UV_RUN_DEFAULT);
    pc_loop_finish(&loop);
    pc_watch_free(&watch);
    pc_merge_options_free(&options);
}
