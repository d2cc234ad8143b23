#include "daemon/live/watcher.h"

#include "base/clock.h"
#include "base/log.h"
#include "job/rpc/collective.h"
#include "mpi/init.h"
#include "proto/pcprof/pcprof.h"

/* A look takes two tickets: with the first all nodes list, and rank 0 then plans; with the second
 * all read by that plan. Rank 0 gives out the second when the first is confirmed. */
enum { TICKETS_PER_LOOK = 2 };
/* A detailed sum is slow by nature, and would be given up if it made its maker stale. */
static const double detail_allowance = 30;

static bool is_root(const pc_watch *watch) {
    return watch->relay.topology->position == 0;
}

static void run_round(pc_work *work) {
    pc_watch *watch = (pc_watch *)work;
    pc_poll_cycle *round = &watch->round;
    if (pc_poll_cycle_run(&watch->watcher, round, &watch->outcome))
        watch->outcome.code = PC_OK;
    if (round->has_sum && is_root(watch)) {
        watch->made = pc_snapshot_create(&round->sum, &watch->outcome);
    } else if (round->has_sum) {
        pc_pcprof_encode(&round->sum, &watch->encoded);
        if (!pc_buffer_finish(&watch->encoded, &watch->outcome))
            pc_buffer_free(&watch->encoded);
    }
}

static void take(pc_buffer *to, pc_buffer *from) {
    pc_buffer old = *to;
    *to = *from;
    *from = old;
}

static void copy_if(bool *is_new, pc_buffer *to, const pc_buffer *from) {
    if (*is_new)
        pc_buffer_add_bytes(to, pc_buffer_bytes(from));
    *is_new = to->failure;
}

static bool has_work(const pc_watch *watch) {
    const pc_tree_protocol *relay = &watch->relay;
    for (size_t i = 0; i < relay->topology->child_count; i++)
        if (relay->children[i].subtotal.len)
            return true;
    return watch->should_list || watch->should_scan || relay->has_new_plan ||
           relay->has_new_known || watch->listed != relay->orders.sequence ||
           watch->confirmed != pc_tree_protocol_confirmed(relay) ||
           (is_root(watch) && relay->listings.len);
}

static void begin_round(pc_watch *watch) {
    pc_tree_protocol *relay = &watch->relay;
    pc_poll_cycle *round = &watch->round;
    bool is_asked = watch->listed != relay->orders.sequence;
    /* What was found is read before more is sought, however long a listing takes. */
    round->lists = !watch->should_scan && (watch->should_list || is_asked || relay->has_new_known);
    round->scans = round->lists || watch->should_scan || relay->has_new_plan;
    round->generation = relay->orders.generation;
    watch->should_scan = false;
    watch->should_list = !round->lists && (watch->should_list || relay->has_new_known);
    watch->listed = round->lists ? relay->orders.sequence : watch->listed;
    watch->confirmed = pc_tree_protocol_confirmed(relay);
    round->is_thorough = round->lists && is_asked && relay->orders.sequence % TICKETS_PER_LOOK == 0;
    round->peeks = is_asked && !round->is_thorough;
    /* Until all nodes have listed, a shared directory would pass for rank 0's own. */
    round->may_plan = watch->confirmed >= watch->first_ticket;
    copy_if(&relay->has_new_known, &round->known, &relay->known);
    copy_if(&relay->has_new_plan, &round->plan, &relay->plan);
    if (is_root(watch))
        take(&round->listings, &relay->listings);
    for (size_t i = 0; i < relay->topology->child_count; i++)
        take(&round->subtotals[i], &relay->children[i].subtotal);
    relay->busy_since = pc_clock_now();
    pc_work_queue_submit(&watch->lane, &watch->work);
}

static bool can_make_detail(const pc_watch *watch) {
    const pc_tree_protocol *relay = &watch->relay;
    for (size_t i = 0; i < relay->topology->child_count; i++)
        if (relay->children[i].detail.order != relay->orders.detail)
            return false;
    return watch->detail_order != relay->orders.detail;
}

static void begin_detail(pc_watch *watch) {
    pc_tree_protocol *relay = &watch->relay;
    watch->round.generation = relay->orders.generation;
    watch->round.detail = relay->orders.keep;
    watch->detail_order = relay->orders.detail;
    for (size_t i = 0; i < relay->topology->child_count; i++)
        take(&watch->round.subtotals[i], &relay->children[i].detail.body);
    relay->busy_since = pc_clock_now();
    pc_work_queue_submit(&watch->lane, &watch->work);
}

static void on_poll(uv_timer_t *timer);

static void advance(pc_watch *watch) {
    pc_tree_protocol *relay = &watch->relay;
    if (is_root(watch) && relay->sequence == relay->orders.sequence) {
        if (relay->sequence % TICKETS_PER_LOOK)
            relay->orders.sequence++;
        else if (watch->looks_again)
            pc_watch_look(watch);
    }
    /* Other nodes list only once they know what rank 0 lists. */
    bool is_early = is_root(watch) && pc_topology_nodes(relay->topology) > 1 && !relay->known.len &&
                    !watch->logged.code && !relay->orders.ends;
    double pause = is_early ? relay->beat : pc_tree_protocol_poll(relay);
    uv_timer_start(&watch->poll_timer, on_poll, pc_milliseconds(pause), 0);
    /* The two kinds of round take turns, so that neither starves the other. */
    bool is_free = !relay->busy_since && !relay->orders.ends && relay->orders.sequence;
    bool is_detail = can_make_detail(watch) && !(watch->was_detail && has_work(watch));
    if (is_free && (is_detail || has_work(watch))) {
        watch->was_detail = is_detail;
        relay->allowance = is_detail ? detail_allowance : 0;
        (is_detail ? begin_detail : begin_round)(watch);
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
    pc_tree_protocol *relay = &watch->relay;
    pc_poll_cycle *round = &watch->round;
    if (round->new_plan.len)
        pc_tree_protocol_set_plan(relay, &round->new_plan);
    pc_buffer_add_bytes(&relay->listings, pc_buffer_bytes(&round->new_listing));
    if (watch->made || watch->encoded.len) {
        relay->dumps.len = 0;
        pc_rankset_unite(&relay->dumps,
                         watch->made ? &watch->made->profile.ranks : &round->sum.ranks);
        take(&relay->subtotal, &watch->encoded);
        pc_snapshot_release(watch->snapshot);
        watch->snapshot = pc_snapshot_hold(watch->made);
        relay->has_news = true;
    }
    pc_file_poller_find_flaws(&watch->watcher.poller, &relay->trouble);
    /* Only a round that does everything shows that a failure has passed. */
    if (watch->outcome.code || (round->lists && round->is_finished))
        relay->trouble.failure = watch->outcome;
    watch->should_scan = !round->is_finished && !watch->outcome.code;
    uint64_t sequence = PC_MIN(watch->listed, watch->confirmed);
    if (!watch->should_scan && sequence > relay->sequence) {
        relay->sequence = sequence;
        relay->has_news = true;
    }
}

static void publish_detail(pc_watch *watch) {
    pc_tree_protocol *relay = &watch->relay;
    if (watch->detail_order != relay->orders.detail)
        return;
    relay->detail.order = watch->detail_order;
    take(&relay->detail.body, &watch->encoded);
    relay->has_news = watch->has_detail = true;
    pc_snapshot_release(watch->detail);
    watch->detail = pc_snapshot_hold(watch->made);
}

static void end_round(pc_work *work) {
    pc_watch *watch = (pc_watch *)work;
    if (watch->outcome.code && strcmp(watch->outcome.text, watch->logged.text) != 0) {
        pc_log_error("%s", watch->outcome.text);
        watch->logged = watch->outcome;
    }
    if (watch->round.new_known.len) {
        pc_tree_protocol_set_known(&watch->relay, &watch->round.new_known);
        watch->relay.has_new_known = false; /* it is news only to the others */
    }
    if (watch->round.detail)
        publish_detail(watch);
    else if (watch->round.generation == watch->relay.orders.generation)
        publish(watch);
    pc_snapshot_release(watch->made);
    watch->made = NULL;
    pc_buffer_free(&watch->encoded);
    pc_poll_cycle_free(&watch->round);
    watch->relay.busy_since = 0;
    advance(watch);
}

static void begin(pc_watch *watch, uv_loop_t *loop) {
    pc_error err;
    if (!pc_tree_protocol_open(&watch->relay, watch->watcher.topology, watch->interval, &err)) {
        pc_log_error("%s", err.text);
        pc_mpi_session_abort(watch->watcher.topology);
    }
    watch->work = (pc_work){run_round, end_round};
    watch->lane = (pc_work_queue){loop, 1};
    watch->look_timer.data = watch->poll_timer.data = watch;
    uv_timer_init(loop, &watch->look_timer);
    uv_timer_init(loop, &watch->poll_timer);
    uv_update_time(loop);
    uv_timer_start(&watch->look_timer, on_look, 0, pc_milliseconds(watch->interval));
}

/* The order that starts it all is a step with no work and no result. */

static void pack_order(const void *state, const pc_child *child, pc_buffer *out) {
    (void)child;
    const pc_watch *watch = state;
    const pc_merge_options *options = watch->watcher.job;
    pc_merge_options_pack(options, out);
    pc_texts_pack(options->inputs.items, options->inputs.len, out);
    pc_pack_uint(out, pc_milliseconds(watch->interval));
}

static bool do_nothing(void *state, pc_error *err) {
    (void)state;
    (void)err;
    return true;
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
    return (pc_collective){PC_RPC_WATCH, watch,        pack_order,
                           do_nothing,   pack_nothing, absorb_nothing};
}

bool pc_watch_start(pc_watch *watch, uv_loop_t *loop, const pc_commit *commit, double interval,
                    void (*notify)(void *context), void *context, pc_error *err) {
    watch->watcher = (pc_watcher){commit->topology, commit->job, commit};
    watch->interval = interval;
    watch->notify = notify;
    watch->context = context;
    pc_collective step = step_of(watch);
    if (!pc_watcher_check(&watch->watcher, err))
        return false;
    if (!pc_collective_run(commit->topology, &step, err)) { /* the others are watching already */
        pc_log_error("%s", err->text);
        pc_mpi_session_abort(commit->topology);
    }
    begin(watch, loop);
    watch->first_ticket = 1;
    return true;
}

uint64_t pc_watch_look(pc_watch *watch) {
    uint64_t *sequence = &watch->relay.orders.sequence;
    /* A look that has begun may have listed too early for this one, and must still get to read. */
    watch->looks_again = *sequence % TICKETS_PER_LOOK;
    uv_timer_start(&watch->poll_timer, on_poll, 0, 0);
    return (watch->looks_again ? *sequence + TICKETS_PER_LOOK : ++*sequence) + 1;
}

bool pc_watch_has_looked(const pc_watch *watch, uint64_t sequence) {
    return watch->relay.sequence >= sequence && watch->relay.sequence > watch->first_ticket;
}

uint64_t pc_watch_forget(pc_watch *watch) {
    pc_tree_protocol_begin_generation(&watch->relay, watch->relay.orders.generation + 1);
    pc_snapshot_release(watch->snapshot);
    watch->snapshot = NULL;
    /* A look that has begun is void, and those who wait for it get this one. */
    watch->relay.orders.sequence += watch->relay.orders.sequence % TICKETS_PER_LOOK;
    uint64_t sequence = pc_watch_look(watch);
    watch->first_ticket = sequence - 1;
    return sequence;
}

void pc_watch_order_detail(pc_watch *watch, unsigned keep) {
    watch->relay.orders.detail++;
    watch->relay.orders.keep = keep;
    watch->has_detail = false;
    uv_timer_start(&watch->poll_timer, on_poll, 0, 0);
}

bool pc_watch_take_detail(pc_watch *watch, pc_snapshot **detail) {
    bool has_detail = watch->has_detail;
    *detail = watch->detail;
    watch->detail = NULL;
    watch->has_detail = false;
    return has_detail;
}

void pc_watch_end(pc_watch *watch) {
    watch->relay.orders.ends = true;
    uv_timer_start(&watch->poll_timer, on_poll, 0, 0);
}

bool pc_watch_has_ended(const pc_watch *watch) {
    return pc_tree_protocol_has_ended(&watch->relay) && !watch->relay.busy_since;
}

void pc_watch_free(pc_watch *watch) {
    pc_tree_protocol_close(&watch->relay);
    pc_watcher_free(&watch->watcher);
    pc_snapshot_release(watch->detail);
    pc_snapshot_release(watch->snapshot);
}

static void stop_if_ended(void *context) {
    pc_watch *watch = context;
    if (pc_watch_has_ended(watch))
        uv_stop(watch->lane.loop);
}

/* If this process just died, the launcher would kill rank 0 before it has saved. */
static void ask_to_stop(uv_signal_t *handle, int number) {
    (void)number;
    pc_tree_protocol *relay = handle->data;
    relay->wants_stop = relay->has_news = true;
}

void pc_watch_follow(pc_topology *topology, pc_unpacker *order) {
    static const int stop_signals[] = {SIGINT, SIGTERM};
    pc_merge_options options = {0};
    pc_watch watch = {.watcher = {topology, &options}, .notify = stop_if_ended, .context = &watch};
    pc_merge_options_unpack(&options, order);
    pc_texts_unpack(&options.inputs, &options.arena, order);
    watch.interval = (double)pc_unpack_uint(order) / 1e3;
    uv_loop_t loop;
    pc_unpack_allocated(order, uv_loop_init(&loop) == 0);
    signal(SIGUSR1, SIG_IGN); /* the launcher sends rank 0's signal to all */
    pc_collective step = step_of(&watch);
    pc_collective_follow(topology, &step, order);
    uv_signal_t handles[PC_COUNT(stop_signals)];
    for (size_t i = 0; i < PC_COUNT(stop_signals); i++) {
        uv_signal_init(&loop, &handles[i]);
        handles[i].data = &watch.relay;
        uv_signal_start(&handles[i], ask_to_stop, stop_signals[i]);
    }
    begin(&watch, &loop);
    uv_run(&loop, UV_RUN_DEFAULT);
    pc_loop_finish(&loop);
    pc_watch_free(&watch);
    pc_merge_options_free(&options);
}
