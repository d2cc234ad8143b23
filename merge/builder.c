#include "merge/builder.h"

#include "merge/annotations.h"
#include "merge/store/load.h"
#include "merge/transform/command_line.h"

static const struct {
    const char *spellings; /* separated by spaces */
    const char *unit;
    int64_t scale;
} units[] = {
    {"ns nsec nanosecond nanoseconds", "seconds", PC_SECOND / 1000000000},
    /* Unicode has a micro sign and a Greek mu. */
    {"us \xC2\xB5s \xCE\xBCs usec microsecond microseconds", "seconds", PC_SECOND / 1000000},
    {"ms msec millisecond milliseconds", "seconds", PC_SECOND / 1000},
    {"s sec secs second seconds", "seconds", PC_SECOND},
    {"B byte bytes", "bytes", PC_ONE},
    {"kB KB kb kbyte kbytes KiB kilobyte kilobytes", "bytes", PC_ONE << 10},
    {"MB mb mbyte mbytes MiB megabyte megabytes", "bytes", PC_ONE << 20},
    {"GB gb gbyte gbytes GiB gigabyte gigabytes", "bytes", PC_ONE << 30},
    {"count none samples", "count", PC_ONE},
};

static void forget_ranks(pc_builder *dump) {
    for (size_t i = 0; i < dump->rank_values.len; i++)
        pc_values_free(&dump->rank_values.items[i]);
    dump->rank_values.len = dump->rank_at_hand = dump->unit_plus_one = 0;
    PC_KEYS_FREE(dump->rank_numbers);
    memset(&dump->rank_numbers, 0, sizeof dump->rank_numbers);
}

void pc_builder_free(pc_builder *dump) {
    forget_ranks(dump);
    free(dump->rank_values.items);
    pc_values_free(&dump->values);
    pc_series_list_free(&dump->series);
    pc_rankset_free(&dump->merged_from);
}

void pc_builder_clear(pc_builder *dump) {
    forget_ranks(dump);
    pc_values_clear(&dump->values);
    pc_series_list_free(&dump->series);
    dump->merged_from.len = 0;
    dump->magnitude = 0;
    dump->origin = (pc_origin){0};
    dump->partial = false;
    dump->splits_threads_later = false;
    dump->remark.text[0] = 0;
}

uint32_t pc_builder_frame(pc_builder *dump, pc_bytes file, int64_t line, pc_bytes name) {
    uint32_t file_id = pc_dictionary_string(dump->dictionary, file);
    return pc_builder_frame_of_ids(dump, file_id, line,
                                   pc_dictionary_string(dump->dictionary, name));
}

/* Case tells "ms" from "Ms", but not one word from another. */
static bool is_spelling(pc_bytes spelling, pc_bytes unit) {
    if (spelling.len != unit.len || unit.len <= strlen("KiB"))
        return pc_bytes_equal(spelling, unit);
    return strncasecmp((const char *)spelling.data, (const char *)unit.data, unit.len) == 0;
}

pc_bytes pc_base_unit(pc_bytes unit, int64_t *scale) {
    for (size_t i = 0; i < PC_COUNT(units); i++) {
        *scale = units[i].scale;
        for (pc_bytes rest = pc_bytes_of(units[i].spellings); rest.len;)
            if (is_spelling(pc_bytes_split(&rest, ' '), unit))
                return pc_bytes_of(units[i].unit);
    }
    *scale = PC_ONE;
    return unit.len ? unit : pc_bytes_of("count");
}

uint32_t pc_builder_metric(pc_builder *dump, pc_bytes name, pc_bytes unit, int64_t *scale) {
    uint32_t metric = pc_dictionary_metric(dump->dictionary, name, pc_base_unit(unit, scale));
    /* A cell at the root keeps the metric present even if no sample follows. */
    return pc_values_add_self(&dump->values, metric, PC_ROOT, 0) ? metric : PC_NONE;
}

/* Puts the values at hand back with their rank, and takes those of another. */
static void switch_rank(pc_builder *dump, size_t index) {
    dump->rank_values.items[dump->rank_at_hand] = dump->values;
    dump->values = dump->rank_values.items[index];
    dump->rank_values.items[index] = (pc_values){0};
    dump->rank_at_hand = index;
    dump->unit_plus_one = 0;
}

bool pc_builder_begin_rank(pc_builder *dump, uint32_t number, pc_error *err) {
    uint32_t index = PC_INTERN(dump->rank_numbers, &(uint64_t){number});
    if (index == PC_NONE || !PC_EXTEND(dump->rank_values, (size_t)index + 1))
        return pc_fail_nomem(err);
    switch_rank(dump, index);
    return true;
}

static bool add_rank_at_hand(pc_builder *dump, uint32_t number, unsigned keep, pc_profile *all,
                             pc_rank_scratch *scratch, pc_error *err) {
    pc_rank row = {.number = number,
                   .state = dump->partial ? PC_RANK_CUT : PC_RANK_READ,
                   .files = 1,
                   .series = dump->series};
    dump->series = (pc_series_list){0};
    return pc_profile_add_rank(all, &row, &dump->values, keep, scratch, err);
}

bool pc_builder_to_profile(pc_builder *dump, unsigned keep, pc_profile *profile, pc_error *err) {
    pc_profile all = {.dictionary = *dump->dictionary, .magnitude = dump->magnitude};
    pc_rank_scratch scratch = {0};
    bool ok = dump->rank_values.len || add_rank_at_hand(dump, 0, keep, &all, &scratch, err);
    for (size_t i = 0; ok && i < dump->rank_values.len; i++) {
        switch_rank(dump, i);
        if (pc_values_tree(&dump->values, PC_TIME)->len)
            dump->values.traits |= PC_REAL_SECONDS;
        ok = add_rank_at_hand(dump, (uint32_t)dump->rank_numbers.items[i], keep, &all, &scratch,
                              err);
    }
    ok = ok && pc_profile_canonical_copy(profile, &all, err);
    all.dictionary = (pc_dictionary){0}; /* it was borrowed */
    pc_profile_free(&all);
    pc_rank_scratch_free(&scratch);
    return ok;
}

static bool add_series(pc_builder *dump, const pc_rank *row, const pc_remap *remap, pc_error *err) {
    pc_rank copy;
    bool ok = pc_rank_copy(&copy, &(pc_rank){.series = row->series}, remap) || pc_fail_nomem(err);
    for (size_t i = 0; ok && i < copy.series.len; i++) {
        pc_bytes name = pc_dictionary_text(dump->dictionary, copy.series.items[i].name);
        ok = pc_builder_take_series(dump, (const char *)name.data, &copy.series.items[i], err);
    }
    pc_rank_free(&copy);
    return ok;
}

bool pc_builder_add_row(pc_builder *dump, const pc_profile *profile, const pc_rank *row,
                        const pc_remap *remap, pc_error *err) {
    dump->splits_threads_later = true;
    if (!add_series(dump, row, remap, err))
        return false;
    if (!pc_rank_has_data(row))
        return true;
    pc_scan scan = {0};
    pc_values loaded = {0};
    bool is_alone = profile->rows.len == 1;
    bool ok = is_alone || pc_rank_load(&profile->store, row, &scan, &loaded, err);
    if (ok && !pc_values_add(&dump->values, dump->dictionary, is_alone ? &profile->values : &loaded,
                             remap))
        ok = pc_fail_nomem(err);
    ok = ok && pc_rank_load_breakdown(&profile->store, row, &scan, remap, !dump->skips_breakdown,
                                      &dump->values.breakdown, err);
    pc_values_free(&loaded);
    pc_scan_free(&scan);
    return ok;
}

bool pc_builder_begin_unit(pc_builder *dump, const pc_unit *unit, pc_error *err) {
    dump->unit_plus_one = unit ? pc_breakdown_unit(&dump->values.breakdown, unit) + 1 : 0;
    return !unit || dump->unit_plus_one || pc_fail_nomem(err);
}

bool pc_builder_add_to_unit(pc_builder *dump, uint32_t metric, uint32_t node, pc_value self) {
    pc_breakdown_key key = {PC_WHOLE_RUN, dump->unit_plus_one - 1, metric, node};
    return dump->skips_breakdown || pc_breakdown_add_cell(&dump->values.breakdown, key, 0, self);
}

bool pc_builder_add_timed(pc_builder *dump, uint32_t metric, uint32_t node, pc_value self,
                          int64_t from, int64_t to, pc_error *err) {
    if (pc_value_abs(self) >= PC_VALUE_LIMIT)
        return pc_fail_too_large(err);
    /* The store counts on the sums to have every node that it has. */
    if (!pc_values_add_self(&dump->values, metric, node, 0))
        return pc_fail_nomem(err);
    pc_breakdown_key key = {0, dump->unit_plus_one - 1, metric, node};
    return dump->skips_breakdown ||
           pc_breakdown_add_span(&dump->values.breakdown, key, self, from, to) ||
           pc_fail_nomem(err);
}

bool pc_builder_set_interval_level(pc_builder *dump, unsigned level, pc_error *err) {
    return pc_breakdown_coarsen(&dump->values.breakdown, PC_MIN(level, PC_INTERVAL_LEVEL_MAX)) ||
           pc_fail_nomem(err);
}

bool pc_builder_note(pc_builder *dump, uint32_t node, const char *name, pc_bytes text,
                     int64_t number, pc_rule rule, pc_value value, pc_error *err) {
    pc_note note = {.node = node, .rule = rule, .number = number};
    note.name = pc_dictionary_string(dump->dictionary, pc_bytes_of(name));
    note.text = pc_dictionary_string(dump->dictionary, text);
    return pc_values_add_note(&dump->values, dump->dictionary,
                              pc_dictionary_note(dump->dictionary, note), value) ||
           pc_fail_nomem(err);
}

bool pc_builder_fact(pc_builder *dump, const char *name, pc_rule rule, pc_value value,
                     pc_error *err) {
    return pc_builder_note(dump, PC_ROOT, name, pc_bytes_of(""), 0, rule, value, err);
}

bool pc_builder_take_series(pc_builder *dump, const char *name, pc_series *series, pc_error *err) {
    if (!series->points.len)
        return true;
    series->name = pc_dictionary_string(dump->dictionary, pc_bytes_of(name));
    pc_series *own = pc_series_named(&dump->series, series->name);
    if (!own)
        return pc_fail_nomem(err);
    if (!own->points.len) {
        *own = *series;
        *series = (pc_series){0};
    }
    return true;
}

bool pc_builder_program(pc_builder *dump, pc_bytes text, bool is_command, pc_value start,
                        pc_error *err) {
    if (is_command && !dump->rewriter->rules->keep_arguments)
        text = pc_command_program(text);
    uint32_t kept = pc_path_rewriter_description(dump->rewriter, dump->dictionary, text);
    if (kept == PC_NONE)
        return pc_fail_nomem(err);
    return pc_builder_note(dump, PC_ROOT, PC_NOTE_PROGRAM,
                           pc_dictionary_text(dump->dictionary, kept), 0, PC_LEAST, start, err);
}
