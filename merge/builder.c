#include "merge/builder.h"

#include "merge/annotations.h"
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

void pc_builder_free(pc_builder *dump) {
    pc_values_free(&dump->values);
    pc_series_list_free(&dump->series);
    pc_rankset_free(&dump->merged_from);
}

void pc_builder_clear(pc_builder *dump) {
    pc_values_clear(&dump->values);
    pc_series_list_free(&dump->series);
    dump->merged_from.len = 0;
    dump->magnitude = 0;
    dump->origin = (pc_origin){0};
    dump->partial = false;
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
