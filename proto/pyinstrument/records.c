#include "proto/pyinstrument/records.h"

#include "proto/common/sample_list.h"

void pc_records_free(pc_records *records) {
    pc_sample_times_free(&records->times);
    pc_strings_free(&records->spellings);
    free(records->infos.items);
    PC_KEYS_FREE(records->keys);
    free(records->visits.items);
    free(records->stack.items);
}

/* One string of a stack */

static bool parse_integer(pc_bytes text, int64_t *integer) {
    pc_value value;
    if (!pc_value_parse(text, 1, &value) || value != (int64_t)value)
        return false;
    *integer = (int64_t)value;
    return true;
}

static bool parse_identity(pc_records *records, pc_bytes text, pc_frame_info *info) {
    if (pc_bytes_is(text, PC_PYINSTRUMENT_SELF))
        return true;
    pc_bytes name = pc_bytes_split(&text, 0);
    pc_bytes file = pc_bytes_split(&text, 0);
    int64_t line = 0;
    /* A thread's id differs between processes, so only its name is kept. */
    info->is_thread = pc_bytes_is(file, PC_PYINSTRUMENT_THREAD_FILE);
    if (info->is_thread)
        file.len = 0;
    else if (text.len && !parse_integer(text, &line))
        return pc_json_fail(records->json, PC_ERR_MALFORMED, "a frame's line is not a number");
    info->frame = pc_builder_frame(records->dump, file, line, name);
    return pc_json_allocated(records->json, info->frame != PC_NONE);
}

static bool parse_samples(pc_json *json, pc_bytes text, pc_value *samples) {
    if (!pc_is_decimal(text))
        return pc_json_fail(json, PC_ERR_MALFORMED, "a count of samples is not a number");
    return (pc_value_parse(text, 1, samples) && pc_value_from_integer(*samples, PC_ONE, samples)) ||
           pc_json_fail(json, PC_ERR_LIMIT, "a count of samples is too large");
}

static bool parse_attribute(pc_records *records, pc_bytes attribute, pc_frame_info *info) {
    if (!attribute.len)
        return true;
    pc_bytes text = pc_bytes_slice(attribute, 1, attribute.len);
    switch (*attribute.data) {
    case PC_PYINSTRUMENT_CLASS:
        info->class_name = pc_dictionary_string(records->dump->dictionary, text);
        return pc_json_allocated(records->json, info->class_name != PC_NONE);
    case PC_PYINSTRUMENT_LINE: /* "None" where an instruction has no line */
        info->has_line = parse_integer(text, &info->line);
        return true;
    case PC_PYINSTRUMENT_HIDDEN:
        info->is_hidden = pc_bytes_is(text, "1");
        return true;
    case PC_PYINSTRUMENT_SAMPLES:
        return parse_samples(records->json, text, &info->samples);
    default:
        return true;
    }
}

static bool add_info(pc_records *records, pc_bytes spelling) {
    pc_frame_info info = {.frame = PC_NONE, .samples = PC_ONE};
    pc_bytes text;
    bool ok = pc_json_decode(records->json, spelling, &text) &&
              parse_identity(records, pc_bytes_split(&text, PC_PYINSTRUMENT_ATTRIBUTE), &info);
    while (ok && text.len)
        ok = parse_attribute(records, pc_bytes_split(&text, PC_PYINSTRUMENT_ATTRIBUTE), &info);
    return ok && pc_json_allocated(records->json, PC_PUSH(records->infos, info));
}

/* Stacks. A visit's inclusive value is the growth of the total while it is on the stack, so a
 * record costs nothing for the frames that stay. */

static uint32_t top_node(const pc_records *records) {
    const pc_ids *stack = &records->stack;
    return stack->len ? records->visits.items[stack->items[stack->len - 1]].node : PC_ROOT;
}

static const pc_frame_info *info_of(const pc_records *records, uint32_t visit) {
    return &records->infos.items[records->keys.items[visit].spelling];
}

static void pop_to(pc_records *records, size_t depth) {
    while (records->stack.len > depth)
        records->visits.items[records->stack.items[--records->stack.len]].inclusive +=
            records->total;
}

static bool add_visit(pc_records *records, pc_frame_visit_key key) {
    uint32_t frame = records->infos.items[key.spelling].frame;
    uint32_t node = frame == PC_NONE
                        ? key.parent
                        : pc_dictionary_node(records->dump->dictionary, key.parent, frame);
    return node != PC_NONE && PC_PUSH(records->visits, (pc_frame_visit){.node = node});
}

static bool push_frame(pc_records *records) {
    pc_json *json = records->json;
    pc_bytes spelling;
    if (!pc_json_spelling(json, "a frame", &spelling))
        return false;
    pc_frame_visit_key key = {top_node(records), pc_strings_intern(&records->spellings, spelling)};
    if (!pc_json_allocated(json, key.spelling != PC_NONE) ||
        (key.spelling == records->infos.len && !add_info(records, spelling)))
        return false;
    uint32_t visit = PC_INTERN(records->keys, &key);
    if (!pc_json_allocated(json, visit != PC_NONE &&
                                     (visit < records->visits.len || add_visit(records, key)) &&
                                     PC_PUSH(records->stack, visit)))
        return false;
    records->visits.items[visit].inclusive -= records->total;
    return true;
}

static bool take_same_frame(pc_records *records, size_t depth) {
    if (depth >= records->stack.len)
        return false;
    uint32_t spelling = records->keys.items[records->stack.items[depth]].spelling;
    return pc_json_take_spelled(records->json, records->spellings.items[spelling]);
}

bool pc_records_read_stack(pc_records *records, uint32_t *node) {
    pc_json *json = records->json;
    size_t depth = 0;
    for (pc_json_enter_array(json, "a stack"); pc_json_next_item(json); depth++) {
        if (take_same_frame(records, depth))
            continue;
        pop_to(records, depth);
        push_frame(records);
    }
    if (json->failed)
        return false;
    pop_to(records, depth);
    *node = top_node(records);
    return true;
}

/* Records */

static bool add_record(pc_records *records, uint32_t node, pc_value value) {
    pc_json *json = records->json;
    const pc_ids *stack = &records->stack;
    pc_value samples =
        stack->len ? info_of(records, stack->items[stack->len - 1])->samples : PC_ONE;
    if (records->metric == records->samples_metric) /* the values are the counts */
        samples = 0;
    json->failed = !pc_builder_add(records->dump, records->metric, node, value, json->err) ||
                   (samples && !pc_builder_add(records->dump, records->samples_metric, node,
                                               samples, json->err));
    if (!json->failed && records->metric == PC_TIME && !records->dump->skips_breakdown)
        pc_json_allocated(json, pc_sample_times_add(&records->times, node, records->total, value));
    records->total += value;
    records->count++;
    return !json->failed && (!records->keeps_timeline || records->metric != PC_TIME ||
                             pc_json_allocated(json, pc_sample_list_add_to_timeline(
                                                         records->dump, (pc_sample){value, node})));
}

static bool read_record(pc_records *records, int64_t scale) {
    pc_json *json = records->json;
    uint32_t node;
    pc_value value;
    if (pc_json_enter_array(json, "a record") && pc_json_next_item(json) &&
        pc_records_read_stack(records, &node) && pc_json_next_item(json) &&
        pc_json_scaled(json, "a record's time", scale, &value) && !pc_json_next_item(json) &&
        !json->failed)
        return add_record(records, node, value);
    return pc_json_fail(json, PC_ERR_MALFORMED, "a record is not of the form [stack, seconds]");
}

bool pc_records_read(pc_records *records, int64_t scale) {
    pc_json *json = records->json;
    records->samples_metric = pc_dictionary_metric(records->dump->dictionary,
                                                   pc_bytes_of("samples"), pc_bytes_of("count"));
    pc_json_enter_array(json, "frame_records");
    while (pc_json_next_item(json))
        read_record(records, scale);
    return !json->failed;
}

/* Notes */

static bool add_notes(pc_records *records, uint32_t id, pc_error *err) {
    pc_builder *dump = records->dump;
    const pc_frame_info *info = info_of(records, id);
    uint32_t node = records->visits.items[id].node;
    pc_value value = records->visits.items[id].inclusive;
    pc_bytes none = pc_bytes_of("");
    return (!info->has_line || pc_builder_note(dump, node, PC_NOTE_LINE,
                                               pc_metric_name(dump->dictionary, records->metric),
                                               info->line, PC_SUM, value, err)) &&
           (info->class_name == PC_EMPTY ||
            pc_builder_note(dump, node, PC_NOTE_CLASS,
                            pc_dictionary_text(dump->dictionary, info->class_name), 0, PC_SUM,
                            value, err)) &&
           (!info->is_hidden ||
            pc_builder_note(dump, node, PC_NOTE_HIDDEN, none, 0, PC_SUM, value, err)) &&
           (!info->is_thread ||
            pc_builder_note(dump, node, PC_NOTE_THREAD, none, 0, PC_SUM, value, err));
}

bool pc_records_finish(pc_records *records, uint32_t *node, pc_error *err) {
    pop_to(records, 0);
    pc_sparse_array sampled = {0};
    bool ok = true;
    for (uint32_t id = 0; ok && id < records->visits.len; id++) {
        const pc_frame_visit *visit = &records->visits.items[id];
        if (visit->inclusive && info_of(records, id)->frame != PC_NONE)
            ok = (PC_TOUCH(&sampled, bool, visit->node) || pc_fail_nomem(err)) &&
                 add_notes(records, id, err);
    }
    while (*node != PC_ROOT && !PC_FIND(&sampled, bool, *node))
        *node = records->dump->dictionary->nodes.items[*node].parent;
    pc_sparse_array_free(&sampled);
    return ok;
}
