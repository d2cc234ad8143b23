#include "proto/io/json/document.h"

#include "proto/common/merged_marker.h"
#include "proto/common/trailing_data.h"

/* A parser over the start of a file, where most errors only mean "no". It must not be moved. */
typedef struct {
    pc_stream in;
    pc_error error;
    pc_json json;
} head_parser;

/* Returns the first byte of the first value. */
static int open_head(head_parser *p, pc_bytes head) {
    p->in = pc_stream_of_plain(head);
    p->error.code = PC_OK;
    pc_json_open(&p->json, &p->in, &p->error);
    pc_json_next_document(&p->json);
    return pc_json_peek(&p->json);
}

/* False if memory ran out, so that what was seen cannot be trusted. */
static bool close_head(head_parser *p, pc_error *fault) {
    pc_json_close(&p->json);
    return p->error.code != PC_ERR_NOMEM || pc_fail_nomem(fault);
}

static bool is_among(pc_bytes key, const char *keys) {
    for (pc_bytes rest = pc_bytes_of(keys); rest.len;)
        if (pc_bytes_equal(pc_bytes_split(&rest, ' '), key))
            return true;
    return false;
}

/* Enters an object and stops at the value of the first of its keys that is among `keys`. */
static bool find_key(pc_json *json, const char *keys) {
    pc_json_enter_object(json, NULL);
    for (pc_bytes key; pc_json_next_key(json, &key); pc_json_skip(json))
        if (is_among(key, keys))
            return true;
    return false;
}

/* Folded stacks may start with a bracket too, as in "[unknown];main 5" or "{closure} 2". */
static bool is_json(head_parser *p, int first) {
    pc_bytes key;
    if (first == '{' && pc_json_enter_object(&p->json, NULL) && pc_json_next_key(&p->json, &key))
        return true;
    if (first != '{' && first != '[')
        return false;
    bool is_whole = first == '{' ? !p->json.failed : pc_json_skip(&p->json);
    return is_whole ? !pc_json_next_document(&p->json) : p->error.code == PC_ERR_TRUNCATED;
}

bool pc_json_sniff(pc_bytes head, const char *keys, pc_error *fault) {
    head_parser p;
    int first = open_head(&p, head);
    bool found = *keys ? first == '{' && find_key(&p.json, keys) : is_json(&p, first);
    return close_head(&p, fault) && found;
}

bool pc_json_sniff_items(pc_bytes head, const char *keys, pc_error *fault) {
    head_parser p;
    bool found = false;
    if (open_head(&p, head) == '[' && pc_json_enter_array(&p.json, NULL))
        while (!found && pc_json_next_item(&p.json))
            found = find_key(&p.json, keys);
    return close_head(&p, fault) && found;
}

const char *pc_json_describe_foreign(pc_bytes head, pc_error *fault) {
    head_parser p;
    bool is_list = open_head(&p, head) == '[';
    pc_json_close(&p.json);
    if (pc_json_sniff(head, "meta libs", fault) &&
        (pc_bytes_find(head, "\"threads\"") || pc_bytes_find(head, "\"stackwalk\"") ||
         pc_bytes_find(head, "\"preprocessedProfileVersion\"")))
        return "a Firefox profile; open it at profiler.firefox.com, or in speedscope, which can "
               "export a file that profconcat reads";
    if (pc_json_sniff(head, "nodes head profile", fault) &&
        (pc_bytes_find(head, "\"callFrame\"") || pc_bytes_find(head, "\"functionName\"")))
        return "a V8 profile, from Node.js or Chrome; speedscope can open it and export a file "
               "that profconcat reads";
    if (pc_json_sniff(head, "root_frame frame_tree", fault))
        return "a tree that pyinstrument rendered, not a session; save one with "
               "`pyinstrument -r pyisession` or Session.save()";
    return is_list ? PC_JSON_NO_PROFILE : NULL;
}

/* Takes a string or null, and is true if that is a marker. */
static bool take_marker(pc_json *json, pc_bytes *text) {
    return !pc_json_take_null(json) && pc_json_string(json, "the producer's name", text) &&
           pc_is_merged_marker(*text);
}

bool pc_json_take_marker(pc_json *json, pc_builder *dump, unsigned *traits) {
    pc_bytes text;
    pc_error cause;
    if (!take_marker(json, &text))
        return false;
    return pc_merged_marker_read(text, dump, traits, &cause) ||
           pc_json_fail(json, cause.code, "%s", cause.text);
}

bool pc_json_peek_marker(pc_bytes head, const char *key, pc_buffer *record, pc_error *err) {
    head_parser p;
    pc_bytes text;
    bool has_key = open_head(&p, head) == '{' && find_key(&p.json, key);
    if (has_key && take_marker(&p.json, &text))
        pc_buffer_add_bytes(record, text);
    if (!close_head(&p, err))
        return false;
    return !has_key || p.error.code != PC_ERR_TRUNCATED ||
           pc_fail(err, PC_ERR_TRUNCATED, "%s", p.error.text);
}

bool pc_json_read_documents(pc_stream *in, pc_json_document_reader *read, const void *options,
                            pc_builder *dump, pc_error *err) {
    pc_json json;
    pc_json_open(&json, in, err);
    size_t whole = 0;
    bool ok = true;
    for (; ok && pc_json_next_document(&json); whole += ok) {
        if (whole && pc_json_peek(&json) != '{') {
            pc_trailing_data_leave_out(dump, json.offset);
            break;
        }
        ok = read(&json, options, dump);
    }
    if (json.failed && (ok || whole) && err->code == PC_ERR_TRUNCATED) {
        ok = dump->partial = true;
        dump->remark = *err;
    }
    if (ok && !dump->magnitude && !dump->partial)
        pc_error_set(&dump->remark, PC_OK, "the profile has no samples");
    pc_json_close(&json);
    return ok;
}
