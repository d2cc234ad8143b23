#include "writer/python/trace/dump_body.h"

#include "merge/annotations.h"
#include "proto/pcprof/pcprof.h"
#include "proto/pstats/body.h"
#include "writer/common/dump_times.h"
#include "writer/python/trace/corrections.h"
#include "writer/python/trace/dump.h"

#include <unistd.h>

typedef struct {
    const pc_path_snapshot *snapshot;
    pc_builder *dump;
    pc_time_metrics metrics;
    uint32_t *nodes; /* by path: the dump's node */
    /* The paths of each thread, as lists that start at the thread's own. */
    uint32_t *next;
    pc_error *err;
} body_writer;

static bool name_paths(body_writer *w) {
    const pc_copied_path *paths = w->snapshot->paths.items;
    for (uint32_t id = 1; id < w->snapshot->paths.len; id++) {
        w->nodes[id] = w->nodes[paths[id].parent];
        if (!paths[id].function || paths[id].is_dropped)
            continue;
        uint32_t frame = pc_frame_of_function(w->dump->dictionary, paths[id].function, 0);
        w->nodes[id] = pc_dictionary_node(w->dump->dictionary, w->nodes[id], frame);
        if (w->nodes[id] == PC_NONE)
            return pc_fail_nomem(w->err);
        w->next[id] = w->next[paths[id].thread];
        w->next[paths[id].thread] = id;
    }
    return true;
}

static bool describe_unit(const body_writer *w, const pc_copied_thread *thread, bool is_worker,
                          pc_unit *unit) {
    pc_dictionary *dictionary = w->dump->dictionary;
    bool is_main = thread->id == getpid();
    const char *name = is_main && !*thread->name ? "MainThread" : thread->name;
    *unit = (pc_unit){.process = getpid(),
                      .thread = thread->id,
                      .name = pc_dictionary_string(dictionary, pc_bytes_of(name)),
                      .flags = (is_main ? PC_UNIT_MAIN : 0U) | (is_worker ? PC_UNIT_WORKER : 0U),
                      .stack = PC_NONE};
    if (unit->name == PC_NONE)
        return false;
    if (!thread->frame_count)
        return true;
    unit->stack = PC_ROOT;
    for (size_t i = 0; i < thread->frame_count; i++) {
        pc_running_frame frame = w->snapshot->frames.items[thread->first_frame + i];
        unit->stack = pc_dictionary_node(
            dictionary, unit->stack, pc_frame_of_function(dictionary, frame.function, frame.line));
    }
    unit->flags |= thread->is_blocked ? PC_UNIT_BLOCKED : 0U;
    unit->since = thread->since;
    unit->seen = w->snapshot->taken_at;
    unit->peer = thread->message.peer;
    unit->tag = thread->message.tag;
    return unit->stack != PC_NONE;
}

/* As in the native writer: a thread beside the main one that hardly ran and never called MPI. */
static bool is_idle_helper(const body_writer *w, const pc_copied_thread *thread) {
    pc_times sum = {0};
    for (uint32_t id = w->next[thread->root]; id; id = w->next[id]) {
        uint32_t frame = w->dump->dictionary->nodes.items[w->nodes[id]].frame;
        if (pc_bytes_find(pc_frame_name(w->dump->dictionary, frame), "mpi4py.MPI."))
            return false;
        pc_times_add(&sum, w->snapshot->paths.items[id].times);
    }
    return thread->id != getpid() && sum.cpu < sum.time / 100;
}

static bool add_path(const body_writer *w, pc_time_metrics metrics, uint32_t id) {
    const pc_copied_path *path = &w->snapshot->paths.items[id];
    uint32_t node = w->nodes[id];
    if (!pc_dump_add_times(w->dump, &metrics, node, path->times, w->err))
        return false;
    if (!path->calls)
        return true;
    /* A call that was too short for the clock still counts. Calls are not kept by thread. */
    pc_values *values = &w->dump->values;
    return (pc_values_add_self(values, PC_TIME, node, 0) &&
            pc_values_add_self(values, PC_CALLS, node, (pc_value)path->calls * PC_ONE)) ||
           pc_fail_nomem(w->err);
}

static bool add_thread(const body_writer *w, const pc_copied_thread *thread, bool is_worker) {
    if (!w->next[thread->root])
        return true;
    pc_unit unit;
    if (!describe_unit(w, thread, is_worker, &unit))
        return pc_fail_nomem(w->err);
    if (!pc_builder_begin_unit(w->dump, &unit, w->err))
        return false;
    pc_time_metrics whole_run = w->metrics;
    pc_time_metrics timed = w->metrics;
    if (w->metrics.blocked != PC_NONE && is_idle_helper(w, thread)) {
        timed.blocked = PC_NONE;
        whole_run.blocked =
            pc_builder_metric(w->dump, pc_bytes_of("idle"), pc_bytes_of("seconds"), &(int64_t){0});
        if (whole_run.blocked == PC_NONE)
            return pc_fail_nomem(w->err);
    }
    for (uint32_t id = w->next[thread->root]; id; id = w->next[id])
        if (!add_path(w, whole_run, id))
            return false;
    return pc_dump_add_intervals(w->dump, &timed, &w->snapshot->intervals, thread->root, w->nodes,
                                 w->err);
}

static bool add_facts(pc_builder *dump, pc_body_content *content, pc_error *err) {
    pc_value every = (pc_value)(content->every * 1e9) * PC_NANOSECOND;
    pc_value cpu_time = (pc_value)content->cpu_time * PC_NANOSECOND;
    if (every && !pc_builder_fact(dump, PC_NOTE_DUMP_EVERY, PC_GREATEST, every, err))
        return false;
    if (!content->has_sampler && !pc_builder_fact(dump, PC_NOTE_CPU_TIME, PC_SUM, cpu_time, err))
        return false;
    return pc_builder_take_series(dump, PC_SERIES_RESIDENT, &content->resident, err);
}

static bool fill(body_writer *w, pc_body_content *content, const pc_profile *stats) {
    w->dump->values.traits = stats->values.traits;
    w->metrics = (pc_time_metrics){PC_TIME, PC_NONE, PC_NONE, PC_NONE};
    if (!content->has_sampler && !pc_dump_declare_times(w->dump, &w->metrics, w->err))
        return false;
    if (!name_paths(w))
        return false;
    for (size_t i = 0; i < w->snapshot->threads.len; i++)
        if (!add_thread(w, &w->snapshot->threads.items[i], content->is_worker))
            return false;
    if (w->snapshot->has_dropped && !pc_corrections_add(w->dump, stats, w->err))
        return false;
    return add_facts(w->dump, content, w->err);
}

static bool encode(pc_builder *dump, pc_buffer *out, pc_error *err) {
    pc_profile profile = {0};
    pc_buffer body = {0};
    bool ok = pc_builder_to_profile(dump, 0, &profile, err);
    if (ok)
        pc_pcprof_encode(&profile, &body);
    ok = ok && pc_buffer_finish(&body, err);
    pc_buffer_printf(out, PC_BODY_START "%zu\n", body.len);
    pc_buffer_add_bytes(out, pc_buffer_bytes(&body));
    pc_buffer_free(&body);
    pc_profile_free(&profile);
    return ok && pc_buffer_finish(out, err);
}

bool pc_dump_body_write(pc_body_content *content, const pc_profile *stats, pc_buffer *out,
                        pc_error *err) {
    pc_dictionary dictionary = {0};
    pc_builder dump = {.dictionary = &dictionary};
    body_writer w = {.snapshot = &content->paths,
                     .dump = &dump,
                     .nodes = PC_NEW_ARRAY(uint32_t, content->paths.paths.len),
                     .next = PC_NEW_ARRAY(uint32_t, content->paths.paths.len),
                     .err = err};
    bool ok = (w.nodes && w.next && pc_dictionary_init(&dictionary)) || pc_fail_nomem(err);
    ok = ok && fill(&w, content, stats) && encode(&dump, out, err);
    free(w.nodes);
    free(w.next);
    pc_builder_free(&dump);
    pc_dictionary_free(&dictionary);
    return ok;
}
