#include "job/attach/attach.h"

#include "base/clock.h"
#include "base/env/launcher.h"
#include "job/attach/look.h"
#include "job/attach/processes.h"
#include "job/read/ingest.h"
#include "job/rpc/collective.h"
#include "merge/annotations.h"
#include "merge/population.h"
#include "proto/pcprof/pcprof.h"

static const double watch_period = 0.002;
/* As the time between dumps, so that a node whose clock is behind does not seem to be silent. */
static const pc_value never_overdue = (pc_value)PC_SECOND * 1000000;

typedef struct {
    const pc_topology *topology;
    pc_merge_options options; /* on rank 0 a borrowed copy */
    const char *name;
    double gap;

    /* Of this node. */
    pc_found_processes found;
    pc_look *looks; /* by process: the first, and then the second */

    /* Of the subtree. */
    pc_profile profile;
    size_t left_out;
    pc_error python_failure; /* the first */
} attachment;

static void keep_wanted(attachment *a) {
    const pc_rankset *wanted = &a->options.only_ranks;
    size_t len = 0;
    long unranked = a->topology->node;
    for (size_t i = 0; i < a->found.len; i++) {
        pc_found_process process = a->found.items[i];
        if (process.rank < 0) { /* with no launcher, each process counts as a rank */
            process = (pc_found_process){process.pid, .rank = unranked};
            unranked += pc_topology_nodes(a->topology);
        }
        if (!wanted->len || pc_rankset_has(wanted, (uint32_t)process.rank))
            a->found.items[len++] = process;
    }
    a->found.len = len;
}

static bool look_twice(attachment *a, pc_error *err) {
    for (size_t i = 0; i < a->found.len; i++)
        if (!pc_look_take(&a->looks[i], a->found.items[i].pid, err))
            return false;
    for (double end = pc_clock_now() + a->gap; pc_clock_now() < end + watch_period;) {
        for (size_t i = 0; i < a->found.len; i++)
            pc_look_watch(&a->looks[i]);
        pc_clock_sleep(watch_period);
    }
    for (size_t i = 0; i < a->found.len; i++) {
        pc_look first = a->looks[i];
        bool ok = pc_look_take(&a->looks[i], first.pid, err);
        pc_look_compare(&a->looks[i], &first);
        pc_look_free(&first);
        if (!ok)
            return false;
        if (a->python_failure.code == PC_ERR_TIMEOUT) /* each process would take as long */
            continue;
        pc_error failure;
        if (!pc_look_add_python(&a->looks[i], &failure) &&
            (!a->python_failure.code || failure.code == PC_ERR_TIMEOUT))
            a->python_failure = failure;
    }
    return a->python_failure.code != PC_ERR_NOMEM || pc_fail_nomem(err);
}

static bool add_thread(pc_builder *dump, const pc_found_process *process, const pc_look *look,
                       const pc_seen_thread *thread, pc_error *err) {
    uint32_t node = PC_ROOT;
    for (size_t i = 0; i < thread->frames.len; i++) {
        const pc_named_frame *frame = &thread->frames.items[i];
        node = pc_dictionary_node(dump->dictionary, node,
                                  pc_builder_frame(dump, pc_bytes_of(frame->file), frame->line,
                                                   pc_bytes_of(frame->name)));
    }
    if (node == PC_NONE)
        return pc_fail_nomem(err);
    pc_unit unit = {.process = process->pid,
                    .thread = thread->id,
                    .stack = node,
                    .since = thread->since,
                    .seen = look->time,
                    .peer = -1,
                    .tag = -1};
    unit.flags |= thread->id == process->pid ? PC_UNIT_MAIN : 0;
    unit.flags |= process->is_worker ? PC_UNIT_WORKER : 0;
    unit.flags |= thread->is_blocked ? PC_UNIT_BLOCKED : 0;
    unit.flags |= thread->is_stopped ? PC_UNIT_STOPPED : 0;
    return pc_builder_begin_unit(dump, &unit, err);
}

/* Gives the processes of one rank in the place of a dump. */
static bool provide(void *context, const pc_input_file *source, pc_builder *dump,
                    pc_profile *decoded, pc_error *err) {
    (void)decoded;
    const attachment *a = context;
    dump->origin = (pc_origin){.is_known = true, .rank = source->rank};
    pc_host_name(dump->origin.host);
    for (size_t i = source->index; i < a->found.len && a->found.items[i].rank == source->rank;
         i++) {
        const pc_look *look = &a->looks[i];
        dump->origin.size = (uint32_t)a->found.items[i].size;
        for (size_t j = 0; j < look->threads.len; j++)
            if (!add_thread(dump, &a->found.items[i], look, &look->threads.items[j], err))
                return false;
    }
    return pc_builder_fact(dump, PC_NOTE_DUMP_EVERY, PC_GREATEST, never_overdue, err);
}

static bool add_ranks(attachment *a, pc_error *err) {
    pc_ingest ingest;
    bool ok = pc_ingest_init(&ingest, &a->options, err);
    ingest.provide = provide;
    ingest.provider_context = a;
    for (size_t i = 0; ok && i < a->found.len; i++) {
        if (i && a->found.items[i].rank == a->found.items[i - 1].rank)
            continue;
        pc_input_file source = pc_input_file_at(a->name, (uint32_t)a->found.items[i].rank);
        source.index = (uint32_t)i;
        ok = pc_ingest_group(&ingest, &source, 1, err);
    }
    ok = ok && pc_profile_merge(&a->profile, &ingest.profile, NULL, err);
    pc_ingest_free(&ingest);
    return ok;
}

static bool look_at_node(attachment *a, pc_error *err) {
    bool is_one_of_many = pc_topology_nodes(a->topology) > 1;
    if (!pc_unwinder_prepare(err) ||
        !pc_processes_find(a->name, is_one_of_many, &a->found, &a->left_out, err))
        return false;
    keep_wanted(a);
    if (!a->found.len)
        return true;
    a->looks = PC_NEW_ARRAY(pc_look, a->found.len);
    if (!a->looks)
        return pc_fail_nomem(err);
    bool ok = look_twice(a, err) && add_ranks(a, err);
    for (size_t i = 0; i < a->found.len; i++)
        pc_look_free(&a->looks[i]);
    free(a->looks);
    return ok;
}

static bool work(void *state, pc_error *err) {
    attachment *a = state;
    if (!pc_profile_init(&a->profile, err))
        return false;
    bool ok = !pc_topology_leads_node(a->topology) || look_at_node(a, err);
    free(a->found.items);
    if (!ok && pc_topology_nodes(a->topology) > 1)
        return pc_fail_in(err, "on %s", pc_host_name((char[PC_HOST_NAME_SIZE]){0}));
    return ok;
}

static void pack_request(const void *state, const pc_child *child, pc_buffer *out) {
    (void)child;
    const attachment *a = state;
    pc_merge_options_pack(&a->options, out);
    pc_pack_string(out, a->name);
    pc_pack_double(out, a->gap);
}

static void pack_result(const void *state, pc_buffer *out) {
    const attachment *a = state;
    pc_pack_uint(out, a->left_out);
    pc_pack_error(out, &a->python_failure);
    pc_pcprof_encode(&a->profile, out);
}

static bool absorb_result(void *state, pc_unpacker *in, pc_error *err) {
    attachment *a = state;
    pc_error failure = {0};
    a->left_out += pc_unpack_uint(in);
    pc_unpack_error(in, &failure);
    if (!a->python_failure.code)
        a->python_failure = failure;
    pc_profile theirs = {0};
    bool ok = pc_unpack_finish(in, err) && pc_pcprof_decode(in, &theirs, err) &&
              pc_profile_merge(&a->profile, &theirs, NULL, err);
    pc_profile_free(&theirs);
    return ok;
}

static pc_collective step_of(attachment *a) {
    return (pc_collective){PC_RPC_ATTACH, a, pack_request, work, pack_result, absorb_result, NULL};
}

void pc_attach_follow(pc_topology *topology, pc_unpacker *request) {
    attachment a = {topology};
    pc_merge_options_unpack(&a.options, request);
    a.name = pc_unpack_string(request, &a.options.arena);
    a.gap = pc_unpack_number(request);
    pc_collective step = step_of(&a);
    pc_collective_follow(topology, &step, request);
    pc_merge_options_free(&a.options);
    pc_profile_free(&a.profile);
}

static bool review(const attachment *a, pc_merge_result *result, pc_error *err) {
    if (!result->profile.rows.len)
        return pc_fail(err, PC_ERR_EMPTY, "you have no process called '%s'%s on %s", a->name,
                       a->options.only_ranks.len ? " with one of those ranks" : "",
                       pc_topology_nodes(a->topology) > 1 ? "these nodes" : "this node");
    if (a->left_out)
        pc_warn(&result->warnings, PC_WARNING,
                "only the newest launch of %s is shown, and %zu other process%s left out", a->name,
                a->left_out, a->left_out == 1 ? " is" : "es are");
    if (a->python_failure.code)
        pc_warn(&result->warnings, PC_WARNING, "Python frames are missing: %s",
                a->python_failure.text);
    pc_rankset absent = {0};
    bool ok = a->options.only_ranks.len || pc_profile_absent_ranks(&result->profile, &absent);
    pc_warn_of_ranks(&result->warnings, PC_LOSS, "found no process for ", &absent,
                     "; to see a whole job, start this command on each of its nodes");
    pc_rankset_free(&absent);
    return ok || pc_fail_nomem(err);
}

bool pc_attach(pc_topology *topology, const pc_merge_options *options, const char *name, double gap,
               pc_merge_result *result, pc_error *err) {
    attachment a = {topology, *options, name, gap};
    pc_collective step = step_of(&a);
    bool ok = pc_collective_run(topology, &step, err);
    result->profile = a.profile;
    return ok && pc_profile_canonicalize(&result->profile, err) && review(&a, result, err);
}
