#include "merge/provenance.h"

#include "base/lower_bound.h"
#include "base/text.h"
#include "merge/annotations.h"

#include <inttypes.h>

#define MILLISECOND (PC_SECOND / 1000)
enum { UNKNOWN_PROCESS = -1, NO_FACT = 1 }; /* a note with a number is not copied to the rows */

pc_dump_process pc_origin_process(const pc_origin *origin) {
    if (!origin->is_known || !origin->pid || !origin->start_ms)
        return (pc_dump_process){0};
    const uint64_t numbers[] = {htole64(origin->rank), htole64(origin->pid),
                                htole64((uint64_t)origin->start_ms), htole64(origin->is_child)};
    uint64_t hash = pc_hash_bytes((pc_bytes){(const uint8_t *)numbers, sizeof numbers}, 0);
    hash = pc_hash_bytes(pc_bytes_of(origin->job), pc_hash_bytes(pc_bytes_of(origin->host), hash));
    return (pc_dump_process){hash >> 1 | 1, origin->elapsed_ms + origin->is_final};
}

void pc_provenance_free(pc_provenance *provenance) {
    pc_rankset_free(&provenance->ranks);
    free(provenance->processes.items);
    *provenance = (pc_provenance){0};
}

static int compare_processes(const void *left, const void *right) {
    const pc_dump_process *a = left;
    const pc_dump_process *b = right;
    return a->id != b->id ? PC_ORDER(a->id, b->id) : PC_ORDER(b->covered_ms, a->covered_ms);
}

void pc_provenance_sort(pc_provenance *provenance) {
    PC_SORT(provenance->processes, compare_processes);
    pc_dump_process *items = provenance->processes.items;
    size_t len = 0;
    for (size_t i = 0; i < provenance->processes.len; i++)
        if (!len || items[len - 1].id != items[i].id)
            items[len++] = items[i];
    provenance->processes.len = len;
}

static void keep_if_shared(char name[PC_JOB_ID_SIZE], pc_bytes other, bool is_first) {
    if (is_first)
        pc_label_set(name, PC_JOB_ID_SIZE, other);
    else if (!pc_bytes_is(other, name))
        *name = 0;
}

bool pc_provenance_add(pc_provenance *provenance, const pc_provenance *more) {
    provenance->has_others |= more->has_others || !more->processes.len;
    if (more->processes.len) {
        keep_if_shared(provenance->job, pc_bytes_of(more->job), !provenance->processes.len);
        keep_if_shared(provenance->array, pc_bytes_of(more->array), !provenance->processes.len);
        provenance->start_ms = PC_MAX(provenance->start_ms, more->start_ms);
    }
    for (size_t i = 0; i < more->processes.len; i++)
        if (!PC_PUSH(provenance->processes, more->processes.items[i]))
            return false;
    for (size_t i = 0; i < more->ranks.len; i++)
        if (!pc_rankset_add_range(&provenance->ranks, more->ranks.items[i].first,
                                  more->ranks.items[i].last))
            return false;
    return true;
}

/* Notes */

/* Within what a line can say, whatever a damaged file holds. */
static int64_t milliseconds(pc_value value) {
    return (int64_t)PC_MIN(PC_MAX(value / MILLISECOND, 0), PC_ORIGIN_MS_MAX);
}

bool pc_provenance_of_profile(pc_provenance *provenance, const pc_profile *profile) {
    const pc_dictionary *dictionary = &profile->dictionary;
    const pc_sparse_array *notes = &profile->values.notes;
    size_t jobs = 0;
    size_t arrays = 0;
    for (size_t slot = 0; slot < notes->len; slot++) {
        pc_note note = dictionary->notes.items[notes->ids[slot]];
        if (note.node != PC_ROOT)
            continue;
        pc_bytes name = pc_dictionary_text(dictionary, note.name);
        pc_bytes text = pc_dictionary_text(dictionary, note.text);
        int64_t ms = milliseconds(PC_CELLS(notes, pc_value)[slot]);
        if (pc_bytes_is(name, PC_NOTE_JOB)) {
            keep_if_shared(provenance->job, text, !jobs++);
            provenance->start_ms = PC_MAX(provenance->start_ms, ms);
        } else if (pc_bytes_is(name, PC_NOTE_ARRAY)) {
            keep_if_shared(provenance->array, text, !arrays++);
        } else if (pc_bytes_is(name, PC_NOTE_PROCESS)) {
            provenance->has_others |= note.number <= 0;
            if (note.number > 0 &&
                !PC_PUSH(provenance->processes, (pc_dump_process){(uint64_t)note.number, ms}))
                return false;
        }
    }
    pc_provenance_sort(provenance);
    return pc_rankset_unite(&provenance->ranks, &profile->ranks);
}

static bool note_ms(pc_builder *dump, const char *name, const char *text, int64_t number,
                    int64_t ms, pc_error *err) {
    return pc_builder_note(dump, PC_ROOT, name, pc_bytes_of(text), number, PC_GREATEST,
                           (pc_value)ms * MILLISECOND, err);
}

static bool note_job(pc_builder *dump, const char *job, const char *array, int64_t start_ms,
                     pc_error *err) {
    return note_ms(dump, PC_NOTE_JOB, job, NO_FACT, start_ms, err) &&
           note_ms(dump, PC_NOTE_ARRAY, array, NO_FACT, 0, err);
}

static bool note_process(pc_builder *dump, pc_dump_process process, pc_error *err) {
    return note_ms(dump, PC_NOTE_PROCESS, "", (int64_t)process.id, process.covered_ms, err);
}

bool pc_builder_note_provenance(pc_builder *dump, const pc_provenance *provenance, pc_error *err) {
    if (!provenance->processes.len)
        return true;
    for (size_t i = 0; i < provenance->processes.len; i++)
        if (!note_process(dump, provenance->processes.items[i], err))
            return false;
    if (provenance->has_others && !note_ms(dump, PC_NOTE_PROCESS, "", UNKNOWN_PROCESS, 0, err))
        return false;
    return note_job(dump, provenance->job, provenance->array, provenance->start_ms, err);
}

static bool has_note(const pc_values *values, const pc_dictionary *dictionary, const char *name) {
    for (size_t slot = 0; slot < values->notes.len; slot++) {
        pc_note note = dictionary->notes.items[values->notes.ids[slot]];
        if (note.node == PC_ROOT && pc_bytes_is(pc_dictionary_text(dictionary, note.name), name))
            return true;
    }
    return false;
}

bool pc_values_note_unknown_process(pc_values *values, pc_dictionary *dictionary, pc_error *err) {
    if (has_note(values, dictionary, PC_NOTE_PROCESS))
        return true;
    pc_note note = {.node = PC_ROOT,
                    .name = pc_dictionary_string(dictionary, pc_bytes_of(PC_NOTE_PROCESS)),
                    .rule = PC_GREATEST,
                    .number = UNKNOWN_PROCESS};
    return pc_values_add_note(values, dictionary, pc_dictionary_note(dictionary, note), 0) ||
           pc_fail_nomem(err);
}

void pc_values_note_filtered(pc_values *values, const pc_dictionary *dictionary) {
    for (size_t slot = 0; slot < values->notes.len; slot++) {
        pc_note note = dictionary->notes.items[values->notes.ids[slot]];
        if (note.node == PC_ROOT &&
            pc_bytes_is(pc_dictionary_text(dictionary, note.name), PC_NOTE_PROCESS))
            PC_CELLS(&values->notes, pc_value)[slot] = 0;
    }
}

/* What the profiler itself says of its times is closer to its values. */
static bool note_time(pc_builder *dump, const char *name, pc_rule rule, int64_t ms, pc_error *err) {
    return has_note(&dump->values, dump->dictionary, name) ||
           pc_builder_fact(dump, name, rule, (pc_value)ms * MILLISECOND, err);
}

static bool note_rank_facts(pc_builder *dump, const pc_origin *origin, pc_error *err) {
    pc_value size = (pc_value)origin->size * PC_ONE;
    if (!pc_builder_fact(dump, PC_NOTE_WORLD_SIZE, PC_GREATEST, size, err) ||
        !note_time(dump, PC_NOTE_START, PC_LEAST, origin->start_ms, err))
        return false;
    if (origin->is_child) /* it runs within its rank's time, and often ends with no last dump */
        return true;
    return note_time(dump, PC_NOTE_DURATION, PC_SUM, origin->elapsed_ms, err) &&
           pc_builder_fact(dump, PC_NOTE_FINAL, PC_LEAST, origin->is_final ? PC_ONE : 0, err);
}

bool pc_builder_note_origin(pc_builder *dump, pc_error *err) {
    const pc_origin *origin = &dump->origin;
    if (origin->is_known && !note_rank_facts(dump, origin, err))
        return false;
    pc_dump_process process = pc_origin_process(origin);
    if (!process.id)
        return pc_values_note_unknown_process(&dump->values, dump->dictionary, err);
    return note_process(dump, process, err) &&
           note_job(dump, origin->job, origin->array, origin->start_ms, err);
}

/* Text */

static void add_name(const char *key, const char *name, pc_buffer *out) {
    pc_buffer_add_text(out, *name ? key : "");
    pc_text_add_percent_encoded(out, name);
}

void pc_provenance_format(const pc_provenance *provenance, pc_buffer *out) {
    pc_buffer_add_text(out, "ranks=");
    pc_rankset_format(&provenance->ranks, out);
    if (!provenance->processes.len)
        return;
    add_name(" job=", provenance->job, out);
    add_name(" array=", provenance->array, out);
    pc_buffer_printf(out, " start=%" PRId64 ".%03d%s", provenance->start_ms / 1000,
                     (int)(provenance->start_ms % 1000), provenance->has_others ? " others=1" : "");
    for (size_t i = 0; i < provenance->processes.len; i++)
        pc_buffer_printf(out, "%s%" PRIu64 ":%" PRId64,
                         i ? "," : " processes=", provenance->processes.items[i].id,
                         provenance->processes.items[i].covered_ms);
}

static bool parse_processes(pc_provenance *provenance, pc_bytes list, pc_error *err) {
    while (list.len) {
        pc_bytes covered = pc_bytes_split(&list, ',');
        int64_t id;
        int64_t ms;
        if (!pc_origin_parse_number(pc_bytes_split(&covered, ':'), INT64_MAX, &id) || !id ||
            !pc_origin_parse_number(covered, PC_ORIGIN_MS_MAX + 1, &ms))
            return pc_fail(err, PC_ERR_MALFORMED, "its list of processes is damaged");
        if (!PC_PUSH(provenance->processes, (pc_dump_process){(uint64_t)id, ms}))
            return pc_fail_nomem(err);
    }
    pc_provenance_sort(provenance);
    return true;
}

bool pc_provenance_parse(pc_provenance *provenance, pc_bytes line, pc_error *err) {
    pc_origin shared = {0}; /* these fields are spelt as in an origin */
    while (line.len) {
        pc_bytes value = pc_bytes_split(&line, ' ');
        pc_bytes key = pc_bytes_split(&value, '=');
        if (pc_bytes_is(key, "ranks") && !pc_rankset_parse(&provenance->ranks, value, err)) {
            err->code = err->code == PC_ERR_NOMEM ? PC_ERR_NOMEM : PC_ERR_MALFORMED;
            return pc_fail_in(err, "its list of ranks is damaged");
        }
        if (pc_bytes_is(key, "processes") && !parse_processes(provenance, value, err))
            return false;
        pc_origin parsed = shared;
        if (pc_origin_parse_field(&parsed, key, value))
            shared = parsed;
        provenance->has_others |= pc_bytes_is(key, "others");
    }
    memcpy(provenance->job, shared.job, sizeof shared.job);
    memcpy(provenance->array, shared.array, sizeof shared.array);
    provenance->start_ms = shared.start_ms;
    return true;
}

/* Comparisons */

const pc_dump_process *pc_provenance_find(const pc_provenance *provenance, uint64_t id) {
    const pc_dump_process *items = provenance->processes.items;
    size_t at = PC_LOWER_BOUND(provenance->processes.len, i, items[i].id < id);
    return at < provenance->processes.len && items[at].id == id ? &items[at] : NULL;
}

bool pc_provenance_overlaps(const pc_provenance *a, const pc_provenance *b) {
    for (size_t i = 0; i < a->processes.len; i++)
        if (pc_provenance_find(b, a->processes.items[i].id))
            return true;
    return false;
}

bool pc_provenance_covers(const pc_provenance *whole, const pc_provenance *part) {
    for (size_t i = 0; i < part->processes.len; i++) {
        const pc_dump_process *same = pc_provenance_find(whole, part->processes.items[i].id);
        if (!same || same->covered_ms < part->processes.items[i].covered_ms)
            return false;
    }
    return part->processes.len && !part->has_others;
}

bool pc_provenance_same_job(const pc_provenance *a, const pc_provenance *b) {
    return a->processes.len && b->processes.len &&
           ((*a->job && strcmp(a->job, b->job) == 0) ||
            (*a->array && strcmp(a->array, b->array) == 0));
}

bool pc_provenance_continues(const pc_provenance *late, bool firm, const pc_provenance *old) {
    if (late->processes.len || old->processes.len)
        return pc_provenance_same_job(late, old) && !late->has_others &&
               !pc_provenance_overlaps(late, old);
    return firm && old->ranks.len && !pc_rankset_overlap(&late->ranks, &old->ranks);
}
