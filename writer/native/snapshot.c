#include "writer/native/snapshot.h"

#include "merge/annotations.h"
#include "merge/lookup.h"
#include "proto/format.h"
#include "writer/common/warn.h"
#include "writer/native/counters.h"

extern const pc_format pc_format_pcprof;

#define NANOSECOND (PC_SECOND / 1000000000)

typedef struct {
    const pc_counter *counter;
    uint32_t node;
    bool is_peer_timed;
    uint64_t calls;
    int64_t nanoseconds;
    double amount;
} reading;

static struct state {
    const pc_sampling *sampling;
    bool is_child;
    int64_t unix_start_ns, start_ns, cpu_start_ns;

    int64_t elapsed_ns, cpu_ns;
    PC_VECTOR(uint64_t) samples; /* by CCT node */
    PC_VECTOR(reading) readings;

    /* Kept from dump to dump, so that each node is named once. */
    pc_dictionary dictionary;
    pc_ids named; /* by CCT node, the dictionary's node; PC_ROOT until named */
} state;

void pc_native_snapshot_reset(const pc_sampling *sampling, bool is_child) {
    /* Nothing is freed: at a fork, another thread may have been changing it. */
    state = (struct state){.sampling = sampling,
                           .is_child = is_child,
                           .unix_start_ns = pc_nanoseconds(CLOCK_REALTIME),
                           .start_ns = pc_nanoseconds(CLOCK_MONOTONIC),
                           .cpu_start_ns = pc_nanoseconds(CLOCK_PROCESS_CPUTIME_ID)};
}

bool pc_native_snapshot_take(pc_error *err) {
    state.readings.len = 0;
    /* Newest first, so that an open region is read after what lies in it, and is no shorter. */
    for (const pc_sampled_thread *thread = pc_threads_newest(); thread; thread = thread->older) {
        for (const pc_counter *counter = thread->newest; counter; counter = counter->older) {
            reading now = {.counter = counter, .calls = counter->calls, .amount = counter->amount};
            now.nanoseconds = pc_counter_nanoseconds(counter);
            now.node = counter->node;
            now.is_peer_timed = thread->is_peer_timed;
            if ((now.calls || now.nanoseconds || now.amount != 0) && !PC_PUSH(state.readings, now))
                return pc_fail_nomem(err);
        }
    }
    size_t count = pc_cct_count();
    if (!PC_EXTEND(state.samples, count) || !PC_EXTEND(state.named, count))
        return pc_fail_nomem(err);
    for (size_t node = 0; node < count; node++)
        state.samples.items[node] = PC_LOAD_RELAXED(pc_cct[node].samples);
    state.elapsed_ns = pc_nanoseconds(CLOCK_MONOTONIC) - state.start_ns;
    state.cpu_ns = pc_nanoseconds(CLOCK_PROCESS_CPUTIME_ID) - state.cpu_start_ns;
    return true;
}

/* Names */

static uint32_t name_node(pc_builder *dump, uint32_t id) {
    const pc_cct_node *node = &pc_cct[id];
    uint32_t parent = state.named.items[node->key.parent];
    if (state.sampling && (node->kind == PC_CCT_CODE || node->kind == PC_CCT_UNLOADED))
        return state.sampling->name(dump->dictionary, parent, id, state.samples.items[id]);
    pc_frame frame = {.name = pc_dictionary_string(dump->dictionary, pc_bytes_of(node->key.name))};
    return pc_dictionary_node(dump->dictionary, parent,
                              pc_dictionary_frame(dump->dictionary, frame));
}

/* Those that have values, and their ancestors. */
static bool name_nodes(pc_builder *dump, pc_error *err) {
    size_t count = state.samples.len;
    bool *is_used = PC_NEW_ARRAY(bool, count);
    if (!is_used)
        return pc_fail_nomem(err);
    for (size_t i = 0; i < state.readings.len; i++)
        is_used[state.readings.items[i].node] = true;
    for (size_t node = count; node-- > 1;)
        if ((is_used[node] |= state.samples.items[node] > 0))
            is_used[pc_cct[node].key.parent] = true;
    if (state.sampling)
        state.sampling->locate();
    uint32_t named = PC_ROOT;
    for (uint32_t node = 1; node < count && named != PC_NONE; node++)
        if (is_used[node] && state.named.items[node] == PC_ROOT &&
            (named = name_node(dump, node)) != PC_NONE)
            state.named.items[node] = named;
    free(is_used);
    return named != PC_NONE || pc_fail_nomem(err);
}

/* Values */

static uint32_t metric_of(pc_builder *dump, const char *name, const char *unit) {
    return pc_builder_metric(dump, pc_bytes_of(name), pc_bytes_of(unit), &(int64_t){0});
}

static bool add(pc_builder *dump, uint32_t metric, uint32_t node, pc_value value) {
    return !value || pc_values_add_self(&dump->values, metric, state.named.items[node], value);
}

static bool add_samples(pc_builder *dump) {
    uint32_t cpu = metric_of(dump, "cpu", "seconds");
    uint32_t samples = metric_of(dump, "samples", "count");
    bool ok = true;
    for (uint32_t node = 0; ok && node < state.samples.len; node++) {
        pc_value count = state.samples.items[node];
        pc_value unshared = PC_MAX(count - (pc_value)PC_LOAD_RELAXED(pc_cct_peer_samples[node]), 0);
        pc_value period = state.sampling->period_ns * NANOSECOND;
        ok = add(dump, samples, node, count * PC_ONE) && add(dump, cpu, node, count * period) &&
             (pc_cct[node].kind == PC_CCT_MPI || add(dump, PC_TIME, node, unshared * period));
    }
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

typedef struct {
    int64_t all_ns, unshared_ns;
} self_time;

static void add_self_time(self_time *self, const reading *now, int sign) {
    self->all_ns += sign * now->nanoseconds;
    self->unshared_ns += now->is_peer_timed ? 0 : sign * now->nanoseconds;
}

static bool add_readings(pc_builder *dump) {
    /* `time` leaves out what another writer in this process has; `wall` is whole. */
    self_time *self = PC_NEW_ARRAY(self_time, state.samples.len);
    uint32_t wall = metric_of(dump, "wall", "seconds");
    bool ok = self;
    for (size_t i = state.readings.len; ok && i-- > 0;) { /* the first counters get the metrics */
        const reading *now = &state.readings.items[i];
        if (now->counter->kind == PC_COUNTER_USER) {
            ok = add_counter(dump, now);
            continue;
        }
        add_self_time(&self[now->node], now, 1);
        add_self_time(&self[now->counter->region->node], now, -1);
        ok = add(dump, PC_CALLS, now->node, (pc_value)now->calls * PC_ONE) &&
             (now->counter->kind != PC_COUNTER_MPI ||
              add(dump, metric_of(dump, "mpi_bytes", "bytes"), now->node,
                  (pc_value)now->amount * PC_ONE));
    }
    for (uint32_t node = 1; ok && node < state.samples.len; node++) {
        pc_value all = (pc_value)PC_MAX(self[node].all_ns, 0) * NANOSECOND;
        pc_value time = (pc_value)PC_MAX(self[node].unshared_ns, 0) * NANOSECOND;
        bool is_sampled = state.sampling && pc_cct[node].kind != PC_CCT_MPI;
        ok = add(dump, wall, node, all) && (is_sampled || add(dump, PC_TIME, node, time));
    }
    free(self);
    return ok;
}

static bool add_facts(pc_builder *dump, pc_error *err) {
    const struct {
        const char *name;
        pc_rule rule;
        int64_t nanoseconds;
    } facts[] = {
        {PC_NOTE_START, PC_LEAST, state.unix_start_ns},
        {PC_NOTE_DURATION, PC_SUM, state.is_child ? 0 : state.elapsed_ns},
        {PC_NOTE_CPU_TIME, PC_SUM, state.cpu_ns},
        {PC_NOTE_PERIOD, PC_GREATEST, state.sampling ? state.sampling->period_ns : 0},
    };
    for (size_t i = 0; i < PC_COUNT(facts); i++)
        if (facts[i].nanoseconds &&
            !pc_builder_fact(dump, facts[i].name, facts[i].rule,
                             (pc_value)facts[i].nanoseconds * NANOSECOND, err))
            return false;
    return true;
}

static bool fill(pc_builder *dump, pc_error *err) {
    static atomic_bool has_warned;
    if (pc_cct_overflowed())
        pc_warn_once(&has_warned,
                     "the call tree is full; new call paths now count as their callers");
    if (!name_nodes(dump, err) || !add_facts(dump, err))
        return false;
    if (metric_of(dump, "time", "seconds") != PC_TIME)
        return pc_fail_nomem(err);
    if (state.sampling && !add_samples(dump))
        return pc_fail_nomem(err);
    return add_readings(dump) || pc_fail_nomem(err);
}

bool pc_native_snapshot_write(pc_buffer *out, pc_error *err) {
    if (!state.dictionary.strings.len && !pc_dictionary_init(&state.dictionary))
        return pc_fail_nomem(err);
    pc_builder dump = {.dictionary = &state.dictionary};
    pc_rank row = {.files = 1}; /* its number, host and job are in the dump's origin */
    bool ok = fill(&dump, err);
    pc_profile profile = {.dictionary = state.dictionary};
    pc_profile sorted = {0};
    pc_rank_scratch scratch = {0};
    ok = ok && pc_profile_add_rank(&profile, &row, &dump.values, 0, &scratch, err) &&
         pc_profile_canonical_copy(&sorted, &profile, err) &&
         pc_format_pcprof.write(&sorted, &(pc_write_options){0}, out, err);
    state.dictionary = profile.dictionary;
    profile.dictionary = (pc_dictionary){0};
    pc_profile_free(&profile);
    pc_profile_free(&sorted);
    pc_rank_scratch_free(&scratch);
    pc_builder_free(&dump);
    return ok;
}
