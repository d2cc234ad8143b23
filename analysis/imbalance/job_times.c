#include "analysis/imbalance/job_times.h"

#include "analysis/sampling_noise.h"
#include "base/cancel.h"

#include <math.h>

/* Beyond this many cells, the grid's intervals are wider than the ranks' own. */
enum { GRID_CELLS_MAX = 3 << 19 };
/* A thread is a helper if it works for less than this share of its life, or of the busiest's work.
 */
static const double helper_share = 0.05;

/* What is being read of one rank. The last of its slots is for values of no unit. */
typedef struct {
    const pc_job_times *times;
    size_t place;
    const pc_rank *row;
    size_t slots;
    pc_scan scan;
    uint32_t idle_metric;

    PC_VECTOR(pc_time_split) whole; /* by slot */
    PC_VECTOR(pc_time_split) timed; /* by slot and interval */
    PC_VECTOR(double) elapsed;      /* the same */
    PC_VECTOR(pc_unit_times) units; /* by slot; keeps its memory from rank to rank */
    pc_team team;

    const bool *is_chosen;
    pc_time_grid *grid;
    pc_load_visitor *visit;
    void *context;
} reader;

static void free_reader(reader *r) {
    pc_scan_free(&r->scan);
    free(r->whole.items);
    free(r->timed.items);
    free(r->elapsed.items);
    for (size_t i = 0; i < r->units.len; i++)
        free(r->units.items[i].paths.items);
    free(r->units.items);
    free(r->team.members.items);
}

static bool scan_rank(reader *r, size_t place, unsigned parts, __typeof__(r->scan.visit) visit,
                      pc_error *err) {
    r->place = place;
    r->row = r->times->rows[place];
    r->scan.parts = parts;
    r->scan.visit = visit;
    r->scan.context = r;
    return pc_may_continue(err) &&
           pc_clocks_scan(&r->times->clocks, r->times->profile, r->row, &r->scan, err);
}

static bool leads_rank(const pc_rank *row, uint32_t unit) {
    if (unit >= row->units.len)
        return true;
    const pc_unit *own = &row->units.items[unit];
    return !(own->flags & PC_UNIT_WORKER) && (own->flags & PC_UNIT_MAIN || !own->thread);
}

static inline pc_wait_kind kind_of(const pc_job_times *times, uint32_t node) {
    return (pc_wait_kind)times->kinds[node];
}

/* A thread of OpenMP that idles does not wait for other ranks, but the main thread may wait for it.
 */
static inline void add_value(pc_time_split *split, const pc_job_times *times, pc_wait_kind kind,
                             pc_clock_signs signs, bool leads, double value) {
    double all = (signs.running + signs.blocked + signs.ready) * value;
    split->elapsed += all;
    if (kind == PC_WORKS) {
        split->work += signs.running * value;
        split->blocked += signs.blocked * value;
        split->ready += signs.ready * value;
    } else if (kind >= PC_WAITS_AS_TOLD || (kind == PC_WAITS_ITSELF && leads) ||
               !pc_clocks_are_known(&times->clocks)) {
        split->waiting += all;
    } else {
        split->blocked += all;
    }
}

/* Adds the slice's nodes, or those that `is_chosen` marks. A job has millions of these cells, so
 * they are first summed as integers. */
static void add_slice(pc_time_split *split, const reader *r, const pc_slice *slice) {
    pc_value sums[PC_WAITS_IN_MPI + 1] = {0};
    for (size_t i = 0; i < slice->len; i++)
        if (!r->is_chosen || r->is_chosen[slice->ids[i]])
            sums[kind_of(r->times, slice->ids[i])] += slice->values[i];
    pc_clock_signs signs = pc_clocks_signs(&r->times->clocks, slice->key.metric);
    for (pc_wait_kind kind = PC_WORKS; kind <= PC_WAITS_IN_MPI; kind++)
        if (sums[kind])
            add_value(split, r->times, kind, signs, leads_rank(r->row, slice->key.unit),
                      (double)sums[kind]);
}

static bool take_slice(void *context, const pc_slice *slice, pc_error *err) {
    reader *r = context;
    const pc_job_axis *axis = &r->times->grid.axis;
    pc_clock_signs signs = pc_clocks_signs(&r->times->clocks, slice->key.metric);
    size_t slot = PC_MIN(slice->key.unit, r->slots - 1);
    bool leads = leads_rank(r->row, slice->key.unit);
    if (slice->key.kind != PC_OF_NODES)
        return true;
    if (slice->key.interval != PC_WHOLE_RUN) {
        size_t interval = pc_job_axis_index(axis, r->row, slice->key.interval);
        add_slice(&r->timed.items[slot * axis->count + interval], r, slice);
        return true;
    }
    for (size_t i = 0; i < slice->len; i++) {
        pc_time_split own = {0};
        add_value(&own, r->times, kind_of(r->times, slice->ids[i]), signs, leads,
                  (double)slice->values[i]);
        pc_time_split_add(&r->whole.items[slot], &own);
        pc_path_time path = {slice->ids[i], own.work, own.elapsed};
        if (r->row->units.len > 1 && !PC_PUSH(r->units.items[slot].paths, path))
            return pc_fail_nomem(err);
    }
    return true;
}

static bool take_idle(void *context, const pc_slice *slice, pc_error *err) {
    reader *r = context;
    pc_unit_times *unit = &r->units.items[slice->key.unit];
    for (size_t i = 0; i < slice->len; i++) {
        unit->idle += (double)slice->values[i];
        if (!PC_PUSH(unit->paths, (pc_path_time){slice->ids[i], 0, (double)slice->values[i]}))
            return pc_fail_nomem(err);
    }
    return true;
}

/* The sleep of a thread that a writer took for a helper. It may be an idle member of a team. */
static bool read_idle(reader *r, pc_error *err) {
    if (r->idle_metric == PC_NONE || r->row->units.len < 2)
        return true;
    r->scan.parts = PC_SCAN_UNITS;
    r->scan.metric = r->idle_metric;
    r->scan.visit = take_idle;
    return pc_store_scan(&r->times->profile->store, r->row, &r->scan, err);
}

static bool read_rank(reader *r, size_t place, pc_error *err) {
    const pc_rank *row = r->times->rows[place];
    size_t cells = (row->units.len + 1) * r->times->grid.axis.count;
    r->slots = row->units.len + 1;
    r->whole.len = r->timed.len = r->elapsed.len = 0;
    if (!PC_EXTEND(r->whole, r->slots) || !PC_EXTEND(r->timed, cells + 1) ||
        !PC_EXTEND(r->elapsed, cells + 1) || !PC_EXTEND(r->units, r->slots))
        return pc_fail_nomem(err);
    for (size_t slot = 0; slot < r->slots; slot++) {
        r->units.items[slot].paths.len = 0;
        r->units.items[slot].idle = 0;
    }
    unsigned parts = PC_SCAN_INTERVALS | (row->units.len ? PC_SCAN_UNITS : PC_SCAN_SELF);
    return scan_rank(r, place, parts, take_slice, err) && read_idle(r, err);
}

static bool mark_helpers(pc_job_times *times, const reader *r) {
    double most = 0;
    for (size_t slot = 0; slot < r->slots; slot++)
        most = fmax(most, r->whole.items[slot].work);
    times->first_unit[r->place] = times->is_helper.len;
    for (uint32_t unit = 0; unit < r->row->units.len; unit++) {
        const pc_time_split *own = &r->whole.items[unit];
        bool is_helper = !leads_rank(r->row, unit) && own->work < most &&
                         own->work < helper_share * fmax(own->elapsed - own->ready, most);
        if (!PC_PUSH(times->is_helper, is_helper))
            return false;
    }
    return true;
}

/* A rank's threads share its time. It waits while one of them does, unless another is busy, and is
 * blocked for what is left. `splits` has one for each slot, `stride` apart. */
static pc_time_split join_threads(const reader *r, const pc_time_split *splits, size_t stride) {
    pc_time_split rank = {0};
    double busiest = 0;
    double busy = 0;
    for (size_t slot = 0; slot < r->slots; slot++) {
        const pc_time_split *own = &splits[slot * stride];
        rank.work += own->work;
        busy += own->work + own->ready;
        if (own->work + own->ready > busiest) {
            busiest = own->work + own->ready;
            rank.ready = own->ready;
        }
        if (slot < r->row->units.len && pc_job_times_is_helper(r->times, r->place, (uint32_t)slot))
            continue;
        rank.elapsed = fmax(rank.elapsed, own->elapsed);
        rank.waiting = fmax(rank.waiting, own->waiting);
    }
    rank.elapsed = fmax(rank.elapsed, busiest);
    rank.waiting = fmin(rank.waiting, rank.elapsed - busiest);
    if (pc_clocks_are_known(&r->times->clocks))
        rank.blocked = fmax(rank.elapsed - rank.waiting - busy, 0);
    return rank;
}

static void fill_grid(pc_job_times *times, const reader *r) {
    size_t count = times->grid.axis.count;
    pc_time_split *cells = pc_time_grid_row(&times->grid, r->place);
    pc_time_split sum = {0};
    for (size_t i = 0; i < count; i++) {
        cells[i] = join_threads(r, &r->timed.items[i], count);
        pc_time_split_add(&sum, &cells[i]);
    }
    times->all_are_timed &= sum.elapsed > 0;
    times->splits[r->place] = sum.elapsed > 0 ? sum : join_threads(r, r->whole.items, 1);
}

static pc_rank_units describe_units(reader *r, double sample_weight) {
    const pc_job_times *times = r->times;
    size_t count = times->grid.axis.count;
    for (size_t i = 0; i < r->slots * count; i++)
        r->elapsed.items[i] = r->timed.items[i].elapsed;
    for (size_t unit = 0; unit < r->row->units.len; unit++) {
        const pc_time_split *own = &r->whole.items[unit];
        pc_unit_times *entry = &r->units.items[unit];
        entry->unit = &r->row->units.items[unit];
        entry->work = own->work;
        entry->ready = own->ready;
        entry->elapsed = own->elapsed + entry->idle;
        entry->elapsed_by_interval = &r->elapsed.items[unit * count];
    }
    return (pc_rank_units){&times->profile->dictionary,
                           times->sites,
                           &times->grid.axis,
                           times->population.metric,
                           sample_weight,
                           r->units.items,
                           r->row->units.len};
}

static bool compare_units(pc_job_times *times, reader *r, double sample_weight) {
    pc_rank_units rank = describe_units(r, sample_weight);
    return pc_team_find(&r->team, &rank, false) &&
           pc_teams_add(&times->threads, &r->team, r->place, r->row->number) &&
           pc_team_find(&r->team, &rank, true) &&
           pc_teams_add(&times->workers, &r->team, r->place, r->row->number);
}

static bool allocate(pc_job_times *times) {
    const pc_profile *profile = times->profile;
    size_t ranks = times->population.count;
    pc_job_axis axis = pc_job_axis_of(profile, GRID_CELLS_MAX / PC_MAX(ranks, 1024));
    times->grid = (pc_time_grid){axis, ranks, PC_NEW_ARRAY(pc_time_split, ranks * axis.count)};
    times->splits = PC_NEW_ARRAY(pc_time_split, ranks);
    times->rows = PC_NEW_ARRAY(const pc_rank *, ranks);
    times->first_unit = PC_NEW_ARRAY(size_t, ranks);
    if (!times->grid.cells || !times->splits || !times->rows || !times->first_unit)
        return false;
    for (size_t i = 0, place = 0; place < ranks; i++)
        if (pc_population_has(profile, times->population, &profile->rows.items[i]))
            times->rows[place++] = &profile->rows.items[i];
    return true;
}

static bool list_kinds(pc_job_times *times) {
    const pc_attribution *a = times->attribution;
    size_t nodes = times->profile->dictionary.nodes.len;
    times->kinds = PC_NEW_ARRAY(uint8_t, nodes);
    for (size_t node = PC_ROOT + 1; times->kinds && node < nodes; node++)
        times->kinds[node] = (uint8_t)a->list.items[a->of_node[node]].kind;
    return times->kinds;
}

bool pc_job_times_measure(pc_job_times *times, pc_error *err) {
    if (!allocate(times))
        return pc_fail_nomem(err);
    times->all_are_timed = times->grid.axis.count > 0;
    if (!times->sites && !times->grid.axis.count)
        return true;
    if (!list_kinds(times))
        return pc_fail_nomem(err);
    double sample_weight = pc_sample_weight(times->profile, times->population.metric);
    bool is_clock = pc_metric_is_clock(&times->profile->dictionary, times->population.metric);
    reader r = {.times = times,
                .idle_metric = pc_profile_find_metric(times->profile, "idle:seconds")};
    bool ok = true;
    for (size_t place = 0; ok && place < times->grid.ranks; place++) {
        ok = read_rank(&r, place, err) && (mark_helpers(times, &r) || pc_fail_nomem(err));
        if (ok)
            fill_grid(times, &r);
        if (ok && is_clock && r.row->units.len > 1)
            ok = compare_units(times, &r, sample_weight) || pc_fail_nomem(err);
    }
    free_reader(&r);
    return ok;
}

void pc_job_times_free(pc_job_times *times) {
    free(times->grid.cells);
    free(times->kinds);
    free(times->splits);
    pc_teams_free(&times->threads);
    pc_teams_free(&times->workers);
    free((void *)times->rows);
    free(times->first_unit);
    free(times->is_helper.items);
    *times = (pc_job_times){0};
}

bool pc_job_times_visit_units(const pc_job_times *times, size_t place, pc_units_visitor *visit,
                              void *context, pc_error *err) {
    reader r = {.times = times,
                .idle_metric = pc_profile_find_metric(times->profile, "idle:seconds")};
    bool ok = read_rank(&r, place, err);
    if (ok) {
        pc_rank_units rank =
            describe_units(&r, pc_sample_weight(times->profile, times->population.metric));
        ok = visit(context, &rank, r.whole.items) || pc_fail_nomem(err);
    }
    free_reader(&r);
    return ok;
}

static bool visit_intervals(reader *r, __typeof__(r->scan.visit) visit, pc_error *err) {
    bool ok = true;
    for (size_t place = 0; ok && place < r->times->grid.ranks; place++)
        ok = scan_rank(r, place, PC_SCAN_INTERVALS, visit, err);
    free_reader(r);
    return ok;
}

static bool take_chosen(void *context, const pc_slice *slice, pc_error *err) {
    const reader *r = context;
    (void)err;
    pc_time_split own = {0};
    add_slice(&own, r, slice);
    if (pc_job_times_is_helper(r->times, r->place, slice->key.unit))
        own.blocked = own.waiting = 0;
    size_t interval = pc_job_axis_index(&r->grid->axis, r->row, slice->key.interval);
    pc_time_split_add(&pc_time_grid_row(r->grid, r->place)[interval], &own);
    return true;
}

bool pc_job_times_of_nodes(const pc_job_times *times, const bool *is_chosen, pc_time_grid *grid,
                           pc_error *err) {
    *grid = times->grid;
    grid->cells = PC_NEW_ARRAY(pc_time_split, grid->ranks * grid->axis.count);
    if (!grid->cells)
        return pc_fail_nomem(err);
    return visit_intervals(&(reader){.times = times, .is_chosen = is_chosen, .grid = grid},
                           take_chosen, err);
}

static bool take_load(void *context, const pc_slice *slice, pc_error *err) {
    const reader *r = context;
    (void)err;
    const pc_attribution *a = r->times->attribution;
    pc_clock_signs signs = pc_clocks_signs(&r->times->clocks, slice->key.metric);
    bool is_helper = pc_job_times_is_helper(r->times, r->place, slice->key.unit);
    size_t interval = pc_job_axis_index(&r->times->grid.axis, r->row, slice->key.interval);
    for (size_t i = 0; i < slice->len; i++) {
        uint32_t node = slice->ids[i];
        if (node == PC_ROOT)
            continue;
        pc_time_split own = {0};
        add_value(&own, r->times, kind_of(r->times, node), signs, true, (double)slice->values[i]);
        uint32_t blocked = a->blocked_of_node && !is_helper ? a->blocked_of_node[node] : PC_NONE;
        if (own.work != 0)
            r->visit(r->context, r->place, interval, a->of_node[node], own.work);
        if (own.blocked != 0 && blocked != PC_NONE)
            r->visit(r->context, r->place, interval, blocked, own.blocked);
        if (!a->blocked_of_node && kind_of(r->times, node) == PC_WAITS_ON_ITS_OWN)
            r->visit(r->context, r->place, interval, a->of_node[node], own.waiting);
    }
    return true;
}

bool pc_job_times_visit_load(const pc_job_times *times, pc_load_visitor *visit, void *context,
                             pc_error *err) {
    return visit_intervals(&(reader){.times = times, .visit = visit, .context = context}, take_load,
                           err);
}
