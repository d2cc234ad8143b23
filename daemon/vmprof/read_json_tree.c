/* Reads the upload of vmprof 0.3:
 *     {"VM": ..., "argv": ..., "profiles": [name, "id", count, {state: count}, [...]]} */
#include "daemon/vmprof/bodies.h"
#include "proto/io/json/parser.h"

static bool take_count(pc_json *json, double *count) {
    pc_value value = 0;
    bool ok = pc_json_scaled(json, "a count", PC_ONE, &value);
    *count = pc_value_to_double(value, PC_ONE);
    return ok;
}

static bool next_field(pc_json *json) {
    if (pc_json_next_item(json))
        return true;
    return json->failed ? false : pc_json_fail(json, PC_ERR_MALFORMED, "a node has too few fields");
}

static bool read_states(pc_json *json, pc_vmprof_builder *builder, pc_error *err) {
    pc_json_enter_object(json, "a node's states");
    for (pc_bytes key; pc_json_next_key(json, &key);) {
        char state[PC_VM_SIZE];
        double count;
        pc_label_set(state, sizeof state, key);
        if (!take_count(json, &count) ||
            !pc_vmprof_add_state(builder, pc_bytes_of(state), count, err))
            return false;
    }
    return !json->failed;
}

/* All of a node up to its first child. */
static bool open_node(pc_json *json, pc_vmprof_builder *builder, pc_error *err) {
    pc_bytes name;
    double count;
    if (!pc_json_enter_array(json, "a node") || !next_field(json) ||
        !pc_json_string(json, "a name", &name))
        return false;
    uint32_t frame = pc_vmprof_parse_frame(name, builder->dump);
    if (!next_field(json) || !pc_json_skip(json)) /* the id */
        return false;
    if (!next_field(json) || !take_count(json, &count) ||
        !pc_vmprof_enter(builder, frame, count, err))
        return false;
    if (!next_field(json) || !read_states(json, builder, err))
        return false;
    return next_field(json) && pc_json_enter_array(json, "a node's children");
}

static bool read_nodes(pc_json *json, pc_builder *dump, pc_error *err) {
    pc_vmprof_builder builder = {dump};
    bool ok = open_node(json, &builder, err);
    while (ok && builder.path.len) {
        if (pc_json_next_item(json))
            ok = open_node(json, &builder, err);
        else if (pc_json_next_item(json))
            ok = pc_json_fail(json, PC_ERR_MALFORMED, "a node has too many fields");
        else
            ok = !json->failed && pc_vmprof_leave(&builder, err);
    }
    free(builder.path.items);
    return ok;
}

static bool read_upload(pc_json *json, pc_builder *dump, pc_error *err) {
    if (!pc_json_enter_object(json, "an upload"))
        return false;
    bool found = false;
    for (pc_bytes key; pc_json_next_key(json, &key);) {
        bool is_tree = pc_bytes_is(key, "profiles");
        if (is_tree ? !read_nodes(json, dump, err) : !pc_json_skip(json))
            return false;
        found |= is_tree;
    }
    if (json->failed)
        return false;
    return found || pc_fail(err, PC_ERR_MALFORMED, "'profiles' is missing");
}

static bool read_tree(pc_stream *in, const pc_read_options *options, pc_builder *dump,
                      pc_error *err) {
    (void)options;
    pc_json json;
    pc_json_open(&json, in, err);
    bool ok = read_upload(&json, dump, err);
    pc_json_close(&json);
    return ok;
}

static bool describe(pc_bytes body, uint64_t limit, pc_reading *reading, pc_error *err) {
    pc_stream in;
    pc_json json;
    bool ok = pc_inflate_within(&in, body, limit, err);
    pc_json_open(&json, &in, err);
    ok = ok && pc_json_enter_object(&json, "an upload");
    for (pc_bytes key, text; ok && pc_json_next_key(&json, &key);) {
        bool is_vm = pc_bytes_is(key, "VM");
        if (!(is_vm || pc_bytes_is(key, "argv")) || pc_json_peek(&json) != '"')
            pc_json_skip(&json);
        else if (pc_json_string(&json, "a text", &text))
            pc_label_set(is_vm ? reading->vm : reading->argv, is_vm ? PC_VM_SIZE : PC_LABEL_SIZE,
                         text);
    }
    ok = ok && !json.failed;
    pc_json_close(&json);
    pc_stream_close(&in);
    return ok;
}

bool pc_vmprof_describe_runtime(pc_bytes body, pc_reading *reading, pc_error *err) {
    enum { LIMIT = 1 << 20 }; /* it is read on the loop */
    return describe(body, LIMIT, reading, err);
}

const pc_format *pc_vmprof_describe_tree(pc_bytes body, uint64_t limit, pc_reading *reading,
                                         pc_error *err) {
    static const pc_format format = {.name = "vmprof-json", .read = read_tree};
    return describe(body, limit, reading, err) ? &format : NULL;
}
