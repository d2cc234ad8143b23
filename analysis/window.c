#include "analysis/window.h"

#include "base/cancel.h"
#include "merge/annotations.h"
#include "merge/lookup.h"
#include "merge/store/load.h"

#include <math.h>

typedef struct {
    const pc_profile *profile;
    pc_profile *part;
    pc_job_axis axis;
    pc_stretch stretch;
    unsigned keep;
    bool has_estimated_paths; /* the intervals are of stats, which have no call paths */
    pc_remap remap;
    uint32_t remainder; /* its frame in `part` */

    /* Of the rank and metric at hand. */
    const pc_rank *row;
    pc_values values;
    pc_sparse_array whole, timed; /* pc_value by frame: its self value, and that of all intervals */
    bool is_timed;
    pc_scan scan;
    pc_rank_scratch scratch;
} cutter;

static bool snap(cutter *c, pc_time_window *window, pc_error *err) {
    /* A bound that a report printed may be a hair off that of its interval. */
    static const double slack = 1e-3;
    const pc_job_axis *axis = &c->axis;
    double count = (double)axis->count;
    double from = window->has_from ? floor((window->from - axis->offset) / axis->width + slack) : 0;
    double to = window->has_to ? ceil((window->to - axis->offset) / axis->width - slack) : count;
    c->stretch.from = (size_t)fmin(fmax(from, 0), count);
    c->stretch.to = (size_t)fmin(fmax(fmax(to, from + 1), 0), count);
    if (c->stretch.from >= c->stretch.to)
        return pc_fail(
            err, PC_ERR_USAGE,
            "the window lies outside the run, which has values from %.6g to %.6g seconds",
            pc_job_axis_seconds(axis, 0), pc_job_axis_seconds(axis, axis->count));
    *window = (pc_time_window){pc_job_axis_seconds(axis, c->stretch.from),
                               pc_job_axis_seconds(axis, c->stretch.to), true, true};
    return true;
}

static bool sum_intervals(void *context, const pc_slice *slice, pc_error *err) {
    cutter *c = context;
    const pc_node *nodes = c->profile->dictionary.nodes.items;
    c->is_timed = true;
    for (size_t i = 0; i < slice->len; i++)
        if (slice->ids[i] != PC_ROOT &&
            !pc_column_add(&c->timed, nodes[slice->ids[i]].frame, slice->values[i]))
            return pc_fail_nomem(err);
    return true;
}

/* A writer books the paths that it drops from an interval to an ancestor. That function then has
 * more in its intervals than over the whole run, and each of its cells gives up that share. */
static pc_value remainder_in(const cutter *c, uint32_t node, pc_value value) {
    if (node == PC_ROOT)
        return value;
    uint32_t frame = c->profile->dictionary.nodes.items[node].frame;
    const pc_value *found = PC_FIND(&c->whole, pc_value, frame);
    pc_value whole = found ? *found : 0;
    pc_value timed = *PC_FIND(&c->timed, pc_value, frame);
    if (pc_rank_is_inexact(c->row) || whole < 0 || timed <= whole + whole / 1000)
        return 0;
    if (!whole)
        return value;
    return (pc_value)((double)value / PC_ONE * (double)(timed - whole) / (double)timed) * PC_ONE;
}

static bool add_cell(cutter *c, pc_slice_key slice, uint32_t node, pc_value value) {
    pc_breakdown_key key = {slice.interval, slice.unit, c->remap.metrics[slice.metric], node};
    pc_breakdown *breakdown = &c->values.breakdown;
    if (!value)
        return true;
    if (node == PC_NONE || !pc_values_add_self(&c->values, key.metric, node, value))
        return false;
    if (!(c->keep & PC_KEEP_BLOCKS))
        return true;
    if (!pc_breakdown_add_cell(breakdown, key, c->row->axis.level, value))
        return false;
    key.interval = PC_WHOLE_RUN;
    return key.unit == PC_NONE || pc_breakdown_add_cell(breakdown, key, 0, value);
}

static bool take_interval(void *context, const pc_slice *slice, pc_error *err) {
    cutter *c = context;
    size_t index = pc_job_axis_index(&c->axis, c->row, slice->key.interval);
    for (size_t i = 0; index >= c->stretch.from && index < c->stretch.to && i < slice->len; i++) {
        uint32_t node = c->remap.nodes[slice->ids[i]];
        pc_value rest = remainder_in(c, slice->ids[i], slice->values[i]);
        uint32_t below = rest ? pc_dictionary_node(&c->part->dictionary, node, c->remainder) : node;
        if (!add_cell(c, slice->key, node, slice->values[i] - rest) ||
            !add_cell(c, slice->key, below, rest))
            return pc_fail_nomem(err);
    }
    return true;
}

static bool scan_intervals(cutter *c, uint32_t metric, __typeof__(c->scan.visit) visit,
                           pc_error *err) {
    c->scan.parts = PC_SCAN_INTERVALS;
    c->scan.metric = metric;
    c->scan.visit = visit;
    c->scan.context = c;
    return pc_store_scan(&c->profile->store, c->row, &c->scan, err);
}

static bool take_metric(cutter *c, uint32_t metric, pc_error *err) {
    const pc_profile *profile = c->profile;
    pc_sparse_array_clear(&c->timed);
    c->is_timed = false;
    if (!scan_intervals(c, metric, sum_intervals, err) ||
        !pc_rank_load_self(&profile->store, &profile->dictionary, c->row, metric, &c->scan,
                           &c->whole, err))
        return false;
    /* What is zero over the run is so in any window. */
    for (size_t slot = 0; !c->is_timed && slot < c->whole.len; slot++)
        if (PC_CELLS(&c->whole, pc_value)[slot])
            return true;
    if (!c->is_timed && metric == PC_CALLS)
        return true;
    if (!pc_values_add_self(&c->values, c->remap.metrics[metric], PC_ROOT, 0))
        return pc_fail_nomem(err);
    return scan_intervals(c, metric, take_interval, err);
}

/* The part of the window in which the rank has intervals. */
static pc_value duration_of(const cutter *c) {
    pc_time_axis own = c->row->axis;
    pc_value width = pc_interval_width(c->axis.level);
    pc_value from = PC_MAX((c->axis.first + (int64_t)c->stretch.from) * width,
                           (pc_value)own.first * pc_interval_width(own.level));
    pc_value to = PC_MIN((c->axis.first + (int64_t)c->stretch.to) * width,
                         (pc_value)(own.first + own.count) * pc_interval_width(own.level));
    return PC_MAX(to - PC_MAX(from, c->axis.start), 0) * PC_NANOSECOND;
}

static bool take_facts_and_units(cutter *c) {
    const pc_rank *row = c->row;
    for (size_t i = 0; i < row->facts.len; i++) {
        pc_cell fact = row->facts.items[i];
        if (pc_profile_note_is(c->profile, fact.id, PC_NOTE_DURATION))
            fact.value = PC_MIN(fact.value, duration_of(c));
        if (!pc_values_add_note(&c->values, &c->part->dictionary, c->remap.notes[fact.id],
                                fact.value))
            return false;
    }
    for (size_t i = 0; i < row->units.len; i++) {
        pc_unit unit = pc_unit_mapped(&row->units.items[i], &c->remap);
        unit.stack = PC_NONE; /* which is of the run's end */
        if (pc_breakdown_unit(&c->values.breakdown, &unit) == PC_NONE)
            return false;
    }
    return true;
}

static bool take_rank(cutter *c, const pc_rank *row, pc_error *err) {
    c->row = row;
    pc_values_clear(&c->values);
    c->values.traits = c->profile->values.traits & (PC_REAL_SECONDS | PC_ESTIMATED);
    if (row->axis.count && c->has_estimated_paths)
        c->values.traits |= PC_ESTIMATED;
    if (!take_facts_and_units(c))
        return pc_fail_nomem(err);
    for (size_t i = 0; row->axis.count && i < row->totals.len; i++)
        if (!take_metric(c, row->totals.items[i].metric, err))
            return false;
    pc_rank copy = {.number = row->number,
                    .state = row->state,
                    .host = c->remap.strings[row->host],
                    .job = c->remap.strings[row->job],
                    .files = row->files};
    return pc_profile_add_rank(c->part, &copy, &c->values, c->keep, &c->scratch, err);
}

/* Those that describe the job. Its start is kept even if no input gave one, since seconds in the
 * window still count from there. */
static bool take_notes(cutter *c) {
    pc_dictionary *dictionary = &c->part->dictionary;
    uint32_t first;
    uint32_t end;
    pc_profile_notes_of(c->profile, PC_ROOT, &first, &end);
    for (uint32_t id = first; id < end; id++) {
        pc_note note = c->profile->dictionary.notes.items[id];
        if ((note.text != PC_EMPTY || note.number) &&
            !pc_values_add_note(&c->part->values, dictionary, c->remap.notes[id],
                                pc_profile_note_value(c->profile, id)))
            return false;
    }
    pc_note start = {PC_ROOT, pc_dictionary_string(dictionary, pc_bytes_of(PC_NOTE_START)),
                     PC_EMPTY, PC_LEAST};
    return pc_values_add_note(&c->part->values, dictionary, pc_dictionary_note(dictionary, start),
                              (pc_value)c->axis.start * PC_NANOSECOND);
}

static bool cut(cutter *c, pc_error *err) {
    pc_dictionary *dictionary = &c->part->dictionary;
    if (!pc_remap_import(&c->remap, dictionary, &c->profile->dictionary, NULL))
        return pc_fail_nomem(err);
    pc_frame remainder = {.name =
                              pc_dictionary_string(dictionary, pc_bytes_of(PC_REMAINDER_FRAME))};
    c->remainder = pc_dictionary_frame(dictionary, remainder);
    for (size_t i = 0; i < c->profile->rows.len; i++)
        if (!pc_may_continue(err) || !take_rank(c, &c->profile->rows.items[i], err))
            return false;
    if (!take_notes(c))
        return pc_fail_nomem(err);
    return pc_profile_canonicalize(c->part, err);
}

bool pc_profile_cut_window(pc_profile *part, const pc_profile *profile, pc_time_window *window,
                           const char *metric, unsigned keep, pc_error *err) {
    cutter c = {profile, part, pc_job_axis_of(profile, SIZE_MAX), .keep = keep};
    c.has_estimated_paths = pc_values_lack_paths(&profile->values);
    bool ok = pc_profile_init(part, err) && pc_job_axis_require(profile, metric, err) &&
              snap(&c, window, err) && cut(&c, err);
    pc_remap_free(&c.remap);
    pc_values_free(&c.values);
    pc_sparse_array_free(&c.whole);
    pc_sparse_array_free(&c.timed);
    pc_scan_free(&c.scan);
    pc_rank_scratch_free(&c.scratch);
    return ok;
}
