#include "proto/pprof/notes.h"

#include "merge/annotations.h"

/* Facts */

static bool add_time_fact(pc_builder *dump, const char *name, pc_rule rule, pc_value nanoseconds,
                          pc_error *err) {
    pc_value value;
    return nanoseconds <= 0 || !pc_value_from_integer(nanoseconds, PC_NANOSECOND, &value) ||
           pc_builder_fact(dump, name, rule, value, err);
}

static bool add_period(const pc_pprof_message *m, pc_builder *dump, pc_error *err) {
    pc_bytes name;
    pc_bytes unit;
    if (!pc_pprof_text(m, m->period_type.name, &name, err) ||
        !pc_pprof_text(m, m->period_type.unit, &unit, err))
        return false;
    int64_t scale;
    pc_value period;
    bool is_time = pc_bytes_is(pc_base_unit(unit, &scale), "seconds");
    if (is_time && m->period > 0 && pc_value_from_integer(m->period, scale, &period) &&
        !pc_builder_fact(dump, PC_NOTE_PERIOD, PC_GREATEST, period, err))
        return false;
    if (!name.len && !unit.len)
        return true;
    pc_buffer text = {0};
    pc_buffer_add_bytes(&text, name);
    pc_buffer_add_byte(&text, ':');
    pc_buffer_add_bytes(&text, unit);
    bool ok = pc_buffer_finish(&text, err) &&
              pc_builder_note(dump, PC_ROOT, PC_NOTE_EVENT_PERIOD, pc_buffer_bytes(&text), 0,
                              PC_GREATEST, (pc_value)m->period * PC_ONE, err);
    pc_buffer_free(&text);
    return ok;
}

bool pc_pprof_add_facts(const pc_pprof_message *m, pc_builder *dump, pc_error *err) {
    return add_time_fact(dump, PC_NOTE_START, PC_LEAST, m->time, err) &&
           add_time_fact(dump, PC_NOTE_DURATION, PC_SUM, m->duration, err) &&
           add_period(m, dump, err);
}

/* Lines. Their notes are many and scattered in memory, so they go in batches, and each pass over a
 * batch fetches what the next one will touch. */

enum { BATCH_SIZE = 128 };

typedef struct {
    pc_note notes[BATCH_SIZE];
    pc_value amounts[BATCH_SIZE];
    size_t len;
} batch;

static inline void offer(batch *b, pc_note note, pc_value amount) {
    b->notes[b->len] = note;
    b->amounts[b->len] = amount;
    b->len += note.number && amount;
}

static bool look_up(const batch *b, pc_builder *dump, uint32_t *ids) {
    __typeof__(dump->dictionary->notes) *notes = &dump->dictionary->notes;
    const pc_ids *slots = &dump->values.notes.slot_of;
    pc_hash_index *index = &notes->index;
    size_t len = b->len;
    if (!PC_RESERVE(*notes, notes->len + len) ||
        !pc_keys_catch_up(notes->items, notes->len, index, sizeof(pc_note)))
        return false;
    for (size_t i = 0; i < len; i++)
        pc_hash_index_prefetch(index, ids[i] = pc_hash_key(&b->notes[i], sizeof(pc_note)));
    for (size_t i = 0; i < len; i++) {
        uint32_t likely = index->buckets[ids[i] & index->mask].id_plus_one - 1;
        if (likely < slots->len) {
            __builtin_prefetch(&notes->items[likely]);
            __builtin_prefetch(&slots->items[likely]);
        }
    }
    for (size_t i = 0; i < len; i++)
        ids[i] =
            pc_keys_place(notes->items, &notes->len, index, &b->notes[i], ids[i], sizeof(pc_note));
    return true;
}

static bool flush(batch *b, pc_builder *dump) {
    uint32_t ids[BATCH_SIZE];
    size_t len = b->len;
    if (!look_up(b, dump, ids))
        return false;
    b->len = 0;
    for (size_t i = 0; i < len; i++)
        if (!pc_column_add(&dump->values.notes, ids[i], b->amounts[i]))
            return false;
    return true;
}

bool pc_pprof_add_lines(const pc_pprof_visits *visits, const pc_value *passing, uint32_t metric,
                        pc_builder *dump) {
    uint32_t line = pc_dictionary_string(dump->dictionary, pc_bytes_of(PC_NOTE_LINE));
    uint32_t call_line = pc_dictionary_string(dump->dictionary, pc_bytes_of(PC_NOTE_CALL_LINE));
    uint32_t text = dump->dictionary->metrics.items[metric].name;
    if (line == PC_NONE || call_line == PC_NONE)
        return false;
    batch b = {0};
    for (size_t i = 0; i < visits->len; i++) {
        pc_pprof_visit at = visits->items[i];
        offer(&b, (pc_note){at.node, line, text, PC_SUM, at.line}, passing[at.step]);
        offer(&b, (pc_note){at.node, call_line, text, PC_SUM, at.call_line}, passing[at.step]);
        if (b.len + 2 > BATCH_SIZE && !flush(&b, dump))
            return false;
    }
    return flush(&b, dump);
}
