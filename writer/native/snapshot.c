#include "writer/native/snapshot.h"

#include "merge/annotations.h"
#include "merge/lookup.h"
#include "proto/format.h"
#include "writer/common/dump_times.h"
#include "writer/common/resident.h"
#include "writer/common/warn.h"
#include "writer/native/dump_lines.h"
#include "writer/native/dump_units.h"

extern const pc_format pc_format_pcprof;

typedef struct {
    const pc_counter *counter;
    uint32_t unit, node;
    uint64_t calls;
    int64_t nanoseconds; /* its own */
    double amount;
} reading;

static struct state {
    pc_native_process process;
    int64_t cpu_start_ns;

    /* The last snapshot */
    bool is_final;
    int64_t taken_at, cpu_ns;
    PC_VECTOR(reading) readings;
    pc_thread_units units;
    pc_series resident;
    PC_VECTOR(pc_time_table) unnamed; /* by CCT node, of each snapshot since the last dump */

    /* Kept from dump to dump, so that each node is named once. */
    pc_dictionary dictionary;
    pc_ids named;         /* by CCT node, the dictionary's node; PC_ROOT until named */
    pc_time_table times;  /* by the dictionary's node */
    pc_time_table places; /* by CCT node, which tells lines apart; without intervals */
} state;

static uint32_t parent_of(void *context, uint32_t unit, uint32_t node) {
    (void)context;
    (void)unit;
    return state.dictionary.nodes.items[node].parent;
}

void pc_native_snapshot_reset(pc_native_process process) {
    /* Nothing is freed: at a fork, another thread may have been changing it. */
    state = (struct state){
        .process = process,
        .cpu_start_ns = pc_nanoseconds(CLOCK_PROCESS_CPUTIME_ID),
        .times.intervals.rules = {.parent_of = parent_of, .path_limit = PC_INTERVALS_PATHS}};
}

static bool read_counters(void) {
    state.readings.len = 0;
    for (const pc_thread_counters *thread = pc_threads_newest(); thread; thread = thread->older) {
        for (const pc_counter *counter = thread->newest; counter; counter = counter->older) {
            reading now = {.counter = counter,
                           .unit = thread->unit,
                           .node = counter->node,
                           .calls = counter->calls,
                           .nanoseconds = PC_MAX(pc_counter_own_time(counter), 0),
                           .amount = counter->amount};
            if ((now.calls || now.nanoseconds || now.amount != 0) && !PC_PUSH(state.readings, now))
                return false;
        }
    }
    return true;
}

bool pc_native_snapshot_take(bool is_final, pc_error *err) {
    if (!PC_RESERVE(state.unnamed, state.unnamed.len + 1))
        return pc_fail_nomem(err);
    pc_ticker_lock_and_tick();
    pc_time_table *times = &state.unnamed.items[state.unnamed.len];
    bool ok = read_counters() && pc_live_threads_take(times, &state.units, &state.resident);
    state.taken_at = pc_ticker_now();
    pc_ticker_unlock();
    state.unnamed.len += ok;
    state.is_final = is_final;
    state.cpu_ns = pc_nanoseconds(CLOCK_PROCESS_CPUTIME_ID) - state.cpu_start_ns;
    return ok || pc_fail_nomem(err);
}

/* Names */

static bool is_label(uint32_t id) {
    return !state.process.sampling || pc_cct_is_label(id);
}

static uint32_t name_label(uint32_t parent, uint32_t id) {
    pc_dictionary *dictionary = &state.dictionary;
    pc_frame frame = {.name = pc_dictionary_string(dictionary, pc_bytes_of(pc_cct[id].key.name))};
    return pc_dictionary_node(dictionary, parent, pc_dictionary_frame(dictionary, frame));
}

static uint32_t name_node(uint32_t id, bool has_values) {
    uint32_t parent = state.named.items[pc_cct[id].key.parent];
    if (is_label(id))
        return name_label(parent, id);
    return state.process.sampling->name(&state.dictionary, parent, id, has_values);
}

/* Those that have values, and their ancestors. */
static bool name_nodes(void) {
    enum { UNUSED, IS_CALLER, HAS_VALUES };
    size_t count = pc_cct_count();
    uint8_t *use = PC_EXTEND(state.named, count) ? PC_NEW_ARRAY(uint8_t, count) : NULL;
    if (!use)
        return false;
    for (size_t i = 0; i < state.readings.len; i++)
        use[state.readings.items[i].node] = HAS_VALUES;
    for (size_t i = 0; i < state.unnamed.len; i++)
        for (size_t id = 0; id < state.unnamed.items[i].keys.len; id++)
            use[state.unnamed.items[i].keys.items[id].node] = HAS_VALUES;
    for (size_t node = count; node-- > 1;)
        if (use[node] && !use[pc_cct[node].key.parent])
            use[pc_cct[node].key.parent] = IS_CALLER;
    if (state.process.sampling)
        state.process.sampling->locate();
    uint32_t named = PC_ROOT;
    for (uint32_t node = 1; node < count && named != PC_NONE; node++)
        if (use[node] && state.named.items[node] == PC_ROOT &&
            (named = name_node(node, use[node] == HAS_VALUES)) != PC_NONE)
            state.named.items[node] = named;
    free(use);
    return named != PC_NONE;
}

static void name_times(void) {
    for (size_t i = 0; i < state.unnamed.len; i++) {
        pc_time_table_add_all(&state.times, &state.unnamed.items[i], state.named.items);
        pc_time_table_add_totals(&state.places, &state.unnamed.items[i], NULL);
        pc_time_table_free(&state.unnamed.items[i]);
    }
    state.unnamed.len = 0;
}

/* With the lines that were running. `path` is room to work in. PC_NONE if memory ran out. */
static uint32_t name_stack(uint32_t leaf, pc_ids *path) {
    path->len = 0;
    for (uint32_t id = leaf; id != PC_CCT_ROOT; id = pc_cct[id].key.parent)
        if (!PC_PUSH(*path, id))
            return PC_NONE;
    uint32_t node = PC_ROOT;
    for (size_t i = path->len; i-- > 0 && node != PC_NONE;) {
        uint32_t id = path->items[i];
        if (is_label(id))
            node = name_label(node, id);
        else
            node = state.process.sampling->name_lines(&state.dictionary, node, id, id == leaf);
    }
    return node;
}

/* Gives each unit's stack, or PC_NONE. The caller frees the array. NULL if memory ran out. */
static uint32_t *name_stacks(void) {
    uint32_t *stacks = PC_NEW_ARRAY(uint32_t, state.units.len);
    pc_ids path = {0};
    for (size_t id = 0; stacks && id < state.units.len; id++) {
        uint32_t leaf = state.is_final ? PC_NONE : state.units.items[id].place.node;
        stacks[id] = leaf == PC_NONE ? PC_NONE : name_stack(leaf, &path);
        if (leaf != PC_NONE && stacks[id] == PC_NONE) {
            free(stacks);
            stacks = NULL;
        }
    }
    free(path.items);
    return stacks;
}

/* Values */

static uint32_t metric_of(pc_builder *dump, const char *name, const char *unit) {
    return pc_builder_metric(dump, pc_bytes_of(name), pc_bytes_of(unit), &(int64_t){0});
}

static bool add(pc_builder *dump, uint32_t metric, uint32_t node, pc_value value) {
    uint32_t named = state.named.items[node];
    return !value || (pc_values_add_self(&dump->values, metric, named, value) &&
                      pc_builder_add_to_unit(dump, metric, named, value));
}

static bool add_units(pc_builder *dump, pc_error *err) {
    uint32_t *stacks = name_stacks();
    if (!stacks)
        return pc_fail_nomem(err);
    pc_unit_source source = {.units = &state.units,
                             .stacks = stacks,
                             .seen = state.taken_at,
                             .times = &state.times,
                             .has_sampler = state.process.sampling,
                             .is_worker = state.process.is_worker};
    bool ok = pc_dump_add_units(dump, &source, err);
    free(stacks);
    return ok;
}

static bool add_counter(pc_builder *dump, const reading *now) {
    static atomic_bool has_warned;
    enum { METRICS_MAX = 256 };
    pc_metric_label label = pc_metric_label_of(pc_bytes_of(now->counter->key));
    if (!label.unit.len && pc_bytes_find(label.name, "bytes"))
        label.unit = pc_bytes_of("bytes");
    int64_t scale;
    uint32_t metric = pc_builder_metric(dump, label.name, label.unit, &scale);
    pc_value value;
    if (metric >= METRICS_MAX && metric != PC_NONE)
        pc_sparse_array_clear(&dump->values.trees.items[metric]);
    if (metric < METRICS_MAX && pc_value_from_double(now->amount, scale, &value) &&
        dump->magnitude + pc_value_abs(value) < PC_VALUE_LIMIT) {
        dump->magnitude += pc_value_abs(value);
        return add(dump, metric, now->node, value);
    }
    pc_warn_once(&has_warned, "the counter '%s' is left out: %s", now->counter->key,
                 metric < METRICS_MAX ? "its sum is too large" : "there are too many names");
    return true;
}

static bool add_timed_counter(pc_builder *dump, const reading *now, uint32_t wall) {
    if (!add(dump, PC_CALLS, now->node, (pc_value)now->calls * PC_ONE) ||
        !add(dump, wall, now->node, (pc_value)now->nanoseconds * PC_NANOSECOND))
        return false;
    return now->counter->kind != PC_COUNTER_MPI || add(dump, metric_of(dump, "mpi_bytes", "bytes"),
                                                       now->node, (pc_value)now->amount * PC_ONE);
}

static bool add_readings(pc_builder *dump, pc_error *err) {
    uint32_t wall = metric_of(dump, "wall", "seconds");
    for (size_t i = state.readings.len; i-- > 0;) { /* the first counters get the metrics */
        const reading *now = &state.readings.items[i];
        if (now->unit >= state.units.len) /* memory ran out in a forked child */
            continue;
        if (!pc_dump_resume_unit(dump, &state.units.items[now->unit], err))
            return false;
        bool is_added = now->counter->kind == PC_COUNTER_USER ? add_counter(dump, now)
                                                              : add_timed_counter(dump, now, wall);
        if (!is_added)
            return pc_fail_nomem(err);
    }
    return pc_builder_begin_unit(dump, NULL, err);
}

static bool add_facts(pc_builder *dump, pc_error *err) {
    const pc_native_process *process = &state.process;
    /* The rank's span is that of its first writer. */
    bool is_first = !process->is_worker && !process->is_second;
    double actual_period = state.times.squared_cpu / PC_MAX(state.times.sampled_cpu, 1);
    const struct {
        const char *name;
        pc_rule rule;
        int64_t nanoseconds;
    } facts[] = {
        {PC_NOTE_START, PC_LEAST, process->start},
        {PC_NOTE_DURATION, PC_SUM, is_first ? state.taken_at - process->start : 0},
        {PC_NOTE_CPU_TIME, PC_SUM, state.cpu_ns},
        {PC_NOTE_PERIOD, PC_GREATEST, process->sampling ? process->sampling->period_ns : 0},
        {PC_NOTE_ACTUAL_PERIOD, PC_GREATEST, (int64_t)actual_period},
        {PC_NOTE_DUMP_EVERY, PC_GREATEST, (int64_t)(process->every * 1e9)},
    };
    for (size_t i = 0; i < PC_COUNT(facts); i++)
        if (facts[i].nanoseconds &&
            !pc_builder_fact(dump, facts[i].name, facts[i].rule,
                             (pc_value)facts[i].nanoseconds * PC_NANOSECOND, err))
            return false;
    return true;
}

static bool fill(pc_builder *dump, pc_error *err) {
    static atomic_bool has_warned;
    static atomic_bool has_warned_of_memory;
    if (pc_cct_overflowed())
        pc_warn_once(&has_warned,
                     "the call tree is full; new call paths now count as their callers");
    if (!name_nodes())
        return pc_fail_nomem(err);
    name_times();
    if (state.times.is_incomplete)
        pc_warn_once(&has_warned_of_memory, "memory ran out, so some time is left out");
    if (!add_facts(dump, err) || !add_units(dump, err) ||
        !pc_builder_take_series(dump, PC_SERIES_RESIDENT, &state.resident, err))
        return false;
    pc_line_source lines = {state.process.sampling, &state.units, &state.places, &state.named};
    if (lines.sampling && !pc_dump_add_lines(dump, &lines, err))
        return false;
    return add_readings(dump, err);
}

bool pc_native_snapshot_write(pc_buffer *out, pc_error *err) {
    if (!state.dictionary.strings.len && !pc_dictionary_init(&state.dictionary)) {
        pc_dictionary_free(&state.dictionary); /* or the next dump would take it for complete */
        return pc_fail_nomem(err);
    }
    pc_builder dump = {.dictionary = &state.dictionary};
    pc_profile profile = {0}; /* its rank's number, host and job are in the dump's origin */
    bool ok = fill(&dump, err) && pc_builder_to_profile(&dump, 0, &profile, err) &&
              pc_format_pcprof.write(&profile, &(pc_write_options){0}, out, err);
    pc_profile_free(&profile);
    pc_builder_free(&dump);
    return ok;
}
