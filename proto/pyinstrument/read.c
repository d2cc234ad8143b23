/* Reads the keys of a session, which come in any order. */
#include "proto/io/json/document.h"
#include "proto/pyinstrument/records.h"

const pc_pyinstrument_time pc_pyinstrument_times[] = {
    {"start_time", PC_NOTE_START, PC_LEAST},       {"duration", PC_NOTE_DURATION, PC_SUM},
    {"cpu_time", PC_NOTE_CPU_TIME, PC_SUM},        {"min_interval", PC_NOTE_LEAST_PERIOD, PC_LEAST},
    {"max_interval", PC_NOTE_PERIOD, PC_GREATEST}, {0},
};

typedef struct {
    pc_json *json;
    pc_builder *dump;
    pc_records records;
    bool has_records, program_is_command;
    bool is_ours; /* so its records are not in time order */
    pc_value start;
    uint32_t start_node;
    uint32_t program, metric_name, metric_unit; /* strings */
    pc_values facts; /* held back, so that a session that is cut before its records adds nothing */
} session;

static bool add_fact(session *s, const char *name, uint32_t text, pc_rule rule, pc_value value) {
    pc_dictionary *dictionary = s->dump->dictionary;
    pc_note note = {PC_ROOT, pc_dictionary_string(dictionary, pc_bytes_of(name)), text, rule};
    return pc_json_allocated(
        s->json,
        pc_values_add_note(&s->facts, dictionary, pc_dictionary_note(dictionary, note), value));
}

static bool read_time(session *s, const pc_pyinstrument_time *time) {
    pc_value value;
    if (!pc_json_scaled(s->json, time->key, PC_SECOND, &value))
        return false;
    if (strcmp(time->note, PC_NOTE_START) == 0)
        s->start = value;
    return add_fact(s, time->note, PC_EMPTY, time->rule, value);
}

static bool read_text(session *s, const char *what, uint32_t *string) {
    return pc_json_intern(s->json, what, &s->dump->dictionary->strings, string);
}

static bool read_paths(session *s, const char *note, bool are_ordered) {
    pc_json_enter_array(s->json, "a list of paths");
    for (pc_value place = 0; pc_json_next_item(s->json); place += are_ordered ? PC_ONE : 0) {
        uint32_t path;
        if (!pc_json_take_null(s->json) && read_text(s, "a path", &path))
            add_fact(s, note, path, are_ordered ? PC_LEAST : PC_GREATEST, place);
    }
    return !s->json->failed;
}

static bool read_metric(session *s, uint32_t *string) {
    return s->has_records ? pc_json_fail(s->json, PC_ERR_UNSUPPORTED,
                                         "the name of its metric must precede its records")
                          : read_text(s, "a metric", string);
}

static bool read_records(session *s) {
    if (s->has_records)
        return pc_json_fail(s->json, PC_ERR_MALFORMED, "frame_records comes twice");
    s->has_records = true;
    const pc_dictionary *dictionary = s->dump->dictionary;
    int64_t scale;
    s->records.metric = pc_builder_metric(s->dump, pc_dictionary_text(dictionary, s->metric_name),
                                          pc_dictionary_text(dictionary, s->metric_unit), &scale);
    return pc_json_allocated(s->json, s->records.metric != PC_NONE) &&
           pc_records_read(&s->records, scale);
}

static bool read_member(session *s, pc_bytes key) {
    if (pc_bytes_is(key, "frame_records"))
        return read_records(s);
    if (pc_json_take_null(s->json) || s->json->failed)
        return !s->json->failed;
    for (const pc_pyinstrument_time *time = pc_pyinstrument_times; time->key; time++)
        if (pc_bytes_is(key, time->key))
            return read_time(s, time);
    if (pc_bytes_is(key, "start_call_stack"))
        return pc_records_read_stack(&s->records, &s->start_node);
    if (pc_bytes_is(key, "target_description") || pc_bytes_is(key, "program")) {
        s->program_is_command = pc_bytes_is(key, "program"); /* up to 4.6 */
        return read_text(s, "the description", &s->program);
    }
    if (pc_bytes_is(key, "sys_path"))
        return read_paths(s, PC_NOTE_SEARCH_PATH, true);
    if (pc_bytes_is(key, "sys_prefixes"))
        return read_paths(s, PC_NOTE_LIBRARY_PREFIX, false);
    if (pc_bytes_is(key, PC_PYINSTRUMENT_MARKER_KEY)) {
        s->is_ours = pc_json_take_marker(s->json, s->dump, &s->facts.traits);
        return !s->json->failed;
    }
    if (pc_bytes_is(key, PC_PYINSTRUMENT_METRIC))
        return read_metric(s, &s->metric_name);
    if (pc_bytes_is(key, PC_PYINSTRUMENT_UNIT))
        return read_metric(s, &s->metric_unit);
    return pc_json_skip(s->json);
}

static bool finish(session *s, pc_error *err) {
    pc_builder *dump = s->dump;
    if (!pc_records_finish(&s->records, &s->start_node, err))
        return false;
    if (s->start_node != PC_ROOT && !pc_builder_note(dump, s->start_node, PC_NOTE_START_FRAME,
                                                     pc_bytes_of(""), 0, PC_LEAST, s->start, err))
        return false;
    pc_sample_placing placing = {PC_TIME, PC_SECOND, .start = s->start, .stretch = 1};
    if (!s->is_ours && !pc_sample_times_place(&s->records.times, &placing, dump, err))
        return false;
    pc_bytes program = pc_dictionary_text(dump->dictionary, s->program);
    if (program.len && !pc_builder_program(dump, program, s->program_is_command, s->start, err))
        return false;
    return pc_values_add(&dump->values, dump->dictionary, &s->facts, NULL) || pc_fail_nomem(err);
}

static bool read_session(pc_json *json, const void *options, pc_builder *dump) {
    pc_metric time = dump->dictionary->metrics.items[PC_TIME];
    session s = {.json = json,
                 .dump = dump,
                 .records = {json, dump, ((const pc_read_options *)options)->timeline},
                 .metric_name = time.name,
                 .metric_unit = time.unit};
    pc_json_enter_object(json, "a session");
    for (pc_bytes key; pc_json_next_key(json, &key);)
        read_member(&s, key);
    if (!s.has_records)
        pc_json_set_error(json, PC_ERR_MALFORMED, "it has no frame_records");
    bool is_cut = json->failed && json->err->code == PC_ERR_TRUNCATED && s.records.count;
    bool ok = (!json->failed || is_cut) && finish(&s, json->err);
    pc_records_free(&s.records);
    pc_values_free(&s.facts);
    return ok;
}

static bool read_pyinstrument(pc_stream *in, const pc_read_options *options, pc_builder *dump,
                              pc_error *err) {
    pc_stream_fill(in, PC_HEAD_SIZE);
    pc_bytes head = {in->at, PC_MIN(pc_stream_available(in), PC_HEAD_SIZE)};
    err->code = PC_OK;
    bool is_session = pc_json_sniff(head, "frame_records start_call_stack", err);
    const char *foreign = is_session ? NULL : pc_json_describe_foreign(head, err);
    if (err->code)
        return false;
    if (foreign)
        return pc_fail(err, PC_ERR_FOREIGN, "%s", foreign);
    /* The head may have ended too early to tell, so the rest is tried as a session. */
    if (pc_json_read_documents(in, read_session, options, dump, err))
        return true;
    if (!is_session && err->code == PC_ERR_MALFORMED && !pc_values_have_tree(&dump->values))
        pc_error_add_context(err, PC_JSON_NO_PROFILE);
    return false;
}

static bool peek(pc_bytes head, pc_buffer *record, pc_error *err) {
    return pc_json_peek_marker(head, PC_PYINSTRUMENT_MARKER_KEY, record, err);
}

/* As the last JSON format to be tried it takes all JSON, so that none is read as folded stacks. Its
 * reader refuses what is not a session. */
const pc_format pc_format_pyinstrument = {.name = "pyinstrument",
                                          .extensions = ".pyisession",
                                          .holds =
                                              PC_HOLDS_PATHS | PC_HOLDS_NOTES | PC_HOLDS_SAMPLES,
                                          .lists_stacks = true,
                                          .json_keys = PC_ANY_JSON,
                                          .read = read_pyinstrument,
                                          .peek = peek,
                                          .write = pc_pyinstrument_write};
