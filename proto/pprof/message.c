#include "proto/pprof/message.h"

#include "base/text.h"
#include "proto/pprof/wire.h"

#include <inttypes.h>

typedef enum { WHOLE, BROKEN, NO_MEMORY, UNEVEN } outcome;

typedef struct {
    pc_pprof_message *message;
    bool keep_labels;
    size_t width;              /* how many values the first sample had */
    pc_buffer key, labels;     /* of the sample being read */
    PC_VECTOR(int64_t) values; /* likewise */
} parser;

void pc_pprof_message_free(pc_pprof_message *message) {
    free(message->types.items);
    free(message->mappings.items);
    free(message->functions.items);
    free(message->locations.items);
    free(message->lines.items);
    pc_buffer_free(&message->text);
    free(message->text_ends.items);
    pc_strings_free(&message->samples);
    free(message->values.items);
}

static outcome stored(bool had_memory) {
    return had_memory ? WHOLE : NO_MEMORY;
}

/* Samples. A repeated integer may come packed, one to a field, or both. */

static outcome add_locations(parser *p, pc_field field) {
    if (field.type == PC_WIRE_VARINT)
        pc_wire_add_varint(&p->key, field.value);
    else if (field.type != PC_WIRE_BYTES ||
             (field.content.len && field.content.data[field.content.len - 1] >= 0x80))
        return BROKEN;
    pc_buffer_add_bytes(&p->key, field.content);
    return WHOLE;
}

static outcome add_values(parser *p, pc_field field) {
    if (field.type == PC_WIRE_VARINT)
        return stored(PC_PUSH(p->values, (int64_t)field.value));
    for (uint64_t value; field.content.len;) {
        if (field.type != PC_WIRE_BYTES || !pc_wire_take_varint(&field.content, &value))
            return BROKEN;
        if (!PC_PUSH(p->values, (int64_t)value))
            return NO_MEMORY;
    }
    return WHOLE;
}

static outcome sum_sample(parser *p) {
    pc_pprof_message *m = p->message;
    if (!m->samples.len)
        p->width = p->values.len;
    if (p->values.len != p->width)
        return UNEVEN;
    if (p->key.len && memchr(p->key.data, 0, p->key.len)) /* no location has the id 0 */
        return BROKEN;
    if (p->labels.len) {
        pc_buffer_add_byte(&p->key, 0);
        pc_buffer_add_bytes(&p->key, pc_buffer_bytes(&p->labels));
    }
    uint32_t id = pc_strings_intern(&m->samples, pc_buffer_bytes(&p->key));
    if (id == PC_NONE || p->key.failure || p->labels.failure ||
        !PC_EXTEND(m->values, m->samples.len * p->width))
        return NO_MEMORY;
    for (size_t type = 0; type < p->width; type++)
        m->values.items[id * p->width + type] += p->values.items[type];
    return WHOLE;
}

static outcome read_sample(parser *p, pc_bytes content) {
    p->key.len = p->labels.len = p->values.len = 0;
    outcome result = WHOLE;
    for (pc_field field; result == WHOLE && content.len;) {
        if (!pc_wire_take(&content, &field))
            return BROKEN;
        if (field.number == PC_SAMPLE_LOCATION)
            result = add_locations(p, field);
        else if (field.number == PC_SAMPLE_VALUE)
            result = add_values(p, field);
        else if (field.number == PC_SAMPLE_LABEL && p->keep_labels)
            pc_wire_add_bytes(&p->labels, PC_SAMPLE_LABEL, field.content);
    }
    return result == WHOLE ? sum_sample(p) : result;
}

/* Tables */

static outcome read_type(pc_bytes content, pc_pprof_type *type) {
    uint64_t fields[PC_TYPE_FIELDS];
    if (!pc_wire_read_integers(content, fields, PC_COUNT(fields)))
        return BROKEN;
    *type = (pc_pprof_type){fields[PC_TYPE_NAME], fields[PC_TYPE_UNIT]};
    return WHOLE;
}

static outcome read_sample_type(pc_pprof_message *m, pc_bytes content) {
    if (!PC_PUSH(m->types, (pc_pprof_type){0}))
        return NO_MEMORY;
    return read_type(content, &m->types.items[m->types.len - 1]);
}

static outcome read_mapping(pc_pprof_message *m, pc_bytes content) {
    uint64_t fields[PC_MAPPING_FILE + 1];
    if (!pc_wire_read_integers(content, fields, PC_COUNT(fields)))
        return BROKEN;
    pc_pprof_mapping mapping = {fields[PC_ENTRY_ID], fields[PC_MAPPING_START],
                                fields[PC_MAPPING_OFFSET], fields[PC_MAPPING_FILE]};
    return stored(PC_PUSH(m->mappings, mapping));
}

static outcome read_function(pc_pprof_message *m, pc_bytes content) {
    uint64_t fields[PC_FUNCTION_START_LINE + 1];
    if (!pc_wire_read_integers(content, fields, PC_COUNT(fields)))
        return BROKEN;
    pc_pprof_function function = {fields[PC_ENTRY_ID], fields[PC_FUNCTION_NAME],
                                  fields[PC_FUNCTION_SYSTEM_NAME], fields[PC_FUNCTION_FILE],
                                  (int64_t)fields[PC_FUNCTION_START_LINE]};
    return stored(PC_PUSH(m->functions, function));
}

static outcome read_line(pc_pprof_message *m, pc_bytes content) {
    uint64_t fields[PC_LINE_FIELDS];
    if (!pc_wire_read_integers(content, fields, PC_COUNT(fields)))
        return BROKEN;
    pc_pprof_line line = {fields[PC_LINE_FUNCTION], (int64_t)fields[PC_LINE_NUMBER]};
    return stored(PC_PUSH(m->lines, line));
}

static outcome read_location(pc_pprof_message *m, pc_bytes content) {
    uint64_t fields[PC_LOCATION_LINE] = {0};
    size_t first_line = m->lines.len;
    outcome result = WHOLE;
    for (pc_field field; result == WHOLE && content.len;) {
        if (!pc_wire_take(&content, &field))
            return BROKEN;
        if (field.number < PC_LOCATION_LINE && field.type == PC_WIRE_VARINT)
            fields[field.number] = field.value;
        else if (field.number == PC_LOCATION_LINE && field.type == PC_WIRE_BYTES)
            result = read_line(m, field.content);
        else if (field.number <= PC_LOCATION_LINE)
            return BROKEN;
    }
    pc_pprof_location location = {fields[PC_ENTRY_ID], fields[PC_LOCATION_MAPPING],
                                  fields[PC_LOCATION_ADDRESS], first_line, m->lines.len};
    return result == WHOLE ? stored(PC_PUSH(m->locations, location)) : result;
}

static outcome read_string(pc_pprof_message *m, pc_bytes content) {
    pc_buffer_add_bytes(&m->text, content);
    return stored(!m->text.failure && PC_PUSH(m->text_ends, m->text.len));
}

/* The message */

static outcome read_content(parser *p, pc_field field) {
    switch (field.number) {
    case PC_PROFILE_SAMPLE_TYPE:
        return read_sample_type(p->message, field.content);
    case PC_PROFILE_SAMPLE:
        return read_sample(p, field.content);
    case PC_PROFILE_MAPPING:
        return read_mapping(p->message, field.content);
    case PC_PROFILE_LOCATION:
        return read_location(p->message, field.content);
    case PC_PROFILE_FUNCTION:
        return read_function(p->message, field.content);
    case PC_PROFILE_STRING:
        return read_string(p->message, field.content);
    case PC_PROFILE_PERIOD_TYPE:
        return read_type(field.content, &p->message->period_type);
    default:
        return WHOLE;
    }
}

static outcome read_field(parser *p, pc_field field) {
    if (field.type == PC_WIRE_BYTES)
        return read_content(p, field);
    if (field.number <= PC_PROFILE_STRING)
        return BROKEN;
    if (field.type != PC_WIRE_VARINT)
        return WHOLE;
    if (field.number == PC_PROFILE_TIME)
        p->message->time = (int64_t)field.value;
    else if (field.number == PC_PROFILE_DURATION)
        p->message->duration = (int64_t)field.value;
    else if (field.number == PC_PROFILE_PERIOD)
        p->message->period = (int64_t)field.value;
    else if (field.number == PC_PROFILE_DEFAULT_TYPE)
        p->message->default_type = field.value;
    return WHOLE;
}

static const char *describe(uint64_t number) {
    static const char *const names[] = {"a field",    "a sample type", "a sample", "a mapping",
                                        "a location", "a function",    "a string"};
    return names[number < PC_COUNT(names) ? number : 0];
}

static bool take_field(pc_stream *in, pc_field *field, pc_error *err) {
    pc_bytes rest = pc_stream_window(in);
    if (!pc_wire_take_header(&rest, field)) {
        if (pc_stream_available(in) < PC_WIRE_HEADER_MAX && (!rest.len || in->end[-1] >= 0x80))
            return pc_fail_at(err, PC_ERR_TRUNCATED, pc_stream_offset(in), "file ends in a field");
        return pc_fail_at(err, PC_ERR_MALFORMED, pc_stream_offset(in), "not a protobuf field");
    }
    in->at = rest.data;
    return field->type == PC_WIRE_VARINT ||
           pc_stream_take(in, field->value, describe(field->number), &field->content, err);
}

/* Growing a dozen lists from nothing for each file keeps reader threads at the allocator's lock. */
static bool make_room(parser *p) {
    enum { ENTRIES = 2048, BYTES = 32 * ENTRIES, STACK_BYTES = 1024 };
    pc_pprof_message *m = p->message;
    return PC_RESERVE(m->functions, ENTRIES) && PC_RESERVE(m->locations, ENTRIES) &&
           PC_RESERVE(m->lines, ENTRIES) && PC_RESERVE(m->text_ends, ENTRIES) &&
           PC_RESERVE(m->samples, ENTRIES) && PC_RESERVE(m->values, ENTRIES) &&
           pc_hash_index_reserve(&m->samples.index, ENTRIES / 4) &&
           pc_buffer_room(&m->text, BYTES) && pc_buffer_room(&p->key, STACK_BYTES);
}

static bool read_fields(parser *p, pc_stream *in, pc_error *err) {
    if (!make_room(p))
        return pc_fail_nomem(err);
    while (pc_stream_fill(in, PC_WIRE_HEADER_MAX) || pc_stream_available(in)) {
        uint64_t offset = pc_stream_offset(in);
        pc_field field;
        if (!take_field(in, &field, err))
            return false;
        outcome result = read_field(p, field);
        if (result == NO_MEMORY)
            return pc_fail_nomem(err);
        if (result == BROKEN)
            return pc_fail_at(err, PC_ERR_MALFORMED, offset, "%s is damaged",
                              describe(field.number));
        if (result == UNEVEN)
            return pc_fail_at(err, PC_ERR_MALFORMED, offset,
                              "a sample has %zu value%s, and those before it have %zu",
                              p->values.len, pc_plural(p->values.len), p->width);
    }
    return true;
}

static int compare_ids(const void *a, const void *b) {
    return PC_ORDER(*(const uint64_t *)a, *(const uint64_t *)b);
}

/* The first entry whose id is not above the one before, or NULL. */
static const uint64_t *find_disorder(const void *items, size_t len, size_t size) {
    for (size_t at = 1; at < len; at++) {
        const uint8_t *entry = (const uint8_t *)items + at * size;
        if (compare_ids(entry - size, entry) >= 0)
            return (const void *)entry;
    }
    return NULL;
}

#define SORT_TABLE(table, what, err)                                                               \
    sort_table((table).items, (table).len, sizeof *(table).items, what, err)

static bool sort_table(void *items, size_t len, size_t size, const char *what, pc_error *err) {
    if (!find_disorder(items, len, size))
        return true;
    qsort(items, len, size, compare_ids);
    const uint64_t *repeated = find_disorder(items, len, size);
    return !repeated || pc_fail(err, PC_ERR_MALFORMED,
                                "two %s have the id %" PRIu64
                                "; if this is several profiles joined, give them as separate files",
                                what, *repeated);
}

static bool sort_tables(pc_pprof_message *m, pc_error *err) {
    return SORT_TABLE(m->locations, "locations", err) &&
           SORT_TABLE(m->functions, "functions", err) && SORT_TABLE(m->mappings, "mappings", err);
}

static bool check(const parser *p, pc_error *err) {
    const pc_pprof_message *m = p->message;
    if (!m->text_ends.len)
        return pc_fail(err, PC_ERR_TRUNCATED, "file ends before its string table");
    if (m->text_ends.items[0])
        return pc_fail(err, PC_ERR_MALFORMED, "its string table does not start with \"\"");
    return !m->samples.len || (p->width == m->types.len && p->width) ||
           pc_fail(err, PC_ERR_MALFORMED, "its samples have %zu value%s for %zu sample type%s",
                   p->width, pc_plural(p->width), m->types.len, pc_plural(m->types.len));
}

bool pc_pprof_message_read(pc_pprof_message *message, pc_stream *in, bool keep_labels,
                           pc_error *err) {
    parser p = {.message = message, .keep_labels = keep_labels};
    bool ok = read_fields(&p, in, err) && sort_tables(message, err) && check(&p, err);
    pc_buffer_free(&p.key);
    pc_buffer_free(&p.labels);
    free(p.values.items);
    return ok;
}

bool pc_pprof_text(const pc_pprof_message *message, uint64_t string, pc_bytes *text,
                   pc_error *err) {
    if (string >= message->text_ends.len)
        return pc_fail(err, PC_ERR_MALFORMED,
                       "it refers to string %" PRIu64 " and has only %zu: cut or damaged", string,
                       message->text_ends.len);
    const size_t *ends = message->text_ends.items;
    *text = pc_bytes_slice(pc_buffer_bytes(&message->text), string ? ends[string - 1] : 0,
                           ends[string]);
    return true;
}

size_t pc_pprof_search(const void *items, size_t len, size_t size, uint64_t id) {
    const uint8_t *found = len ? bsearch(&id, items, len, size, compare_ids) : NULL;
    return found ? (size_t)(found - (const uint8_t *)items) / size : SIZE_MAX;
}
