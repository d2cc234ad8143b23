#include "proto/caliper/records.h"

#include <inttypes.h>

/* Caliper does not write the nodes up to the last of these, or else only as they are here. */
enum { NAME_ID = 8, TYPE_ID = 9, PROPERTIES_ID = 10, LAST_TYPE_ID = 11 };
enum { PROPERTY_NESTED = 256 };
enum { ID_LIMIT = 1 << 24 }; /* Caliper counts its nodes from 0 */

static const pc_cali_context nothing = {.path = PC_ROOT, .rank = PC_NONE, .world_size = PC_NONE};

static const struct {
    const char *name;
    pc_cali_role role;
} roles[] = {
    {"cali.attribute.name", PC_CALI_NAME},   {"cali.attribute.prop", PC_CALI_PROPERTIES},
    {"attribute.unit", PC_CALI_UNIT},        {"time.unit", PC_CALI_UNIT},
    {"attribute.alias", PC_CALI_ALIAS},      {"mpi.rank", PC_CALI_RANK},
    {"mpi.world.size", PC_CALI_WORLD_SIZE},  {"spot.channel", PC_CALI_CHANNEL},
    {"time.offset.ns", PC_CALI_TIME_OFFSET},
};

void pc_cali_records_free(pc_cali_records *records) {
    pc_strings_free(&records->texts);
    free(records->attributes.items);
    free(records->values.items);
    pc_sparse_array_free(&records->nodes);
    pc_buffer_free(&records->unescaped);
    free(records->frames.items);
}

static bool fail_syntax(pc_error *err) {
    return pc_fail(err, PC_ERR_MALFORMED, "not a record of Caliper's");
}

/* Fields */

/* Up to the next "," or "=" that has no backslash before it. */
static inline pc_bytes take_item(pc_bytes *rest) {
    size_t len = 0;
    for (; len < rest->len && rest->data[len] != ',' && rest->data[len] != '='; len++)
        len += rest->data[len] == '\\' && len + 1 < rest->len;
    pc_bytes item = pc_bytes_slice(*rest, 0, len);
    *rest = pc_bytes_slice(*rest, len, rest->len);
    return item;
}

static bool unescape(pc_cali_records *r, pc_bytes *text) {
    if (!memchr(text->data, '\\', text->len))
        return true;
    r->unescaped.len = 0;
    for (size_t at = 0; at < text->len; at++) {
        bool is_escape = text->data[at] == '\\' && at + 1 < text->len;
        uint8_t byte = text->data[at += is_escape];
        pc_buffer_add_byte(&r->unescaped, is_escape && byte == 'n' ? '\n' : byte);
    }
    *text = pc_buffer_bytes(&r->unescaped);
    return !r->unescaped.failure;
}

/* Takes the id of a node that came earlier. The node is valid until the next is added. */
static inline const pc_cali_node *take_node(pc_cali_records *r, pc_bytes *rest, pc_error *err) {
    uint64_t id;
    if (!pc_take_decimal(rest, &id)) {
        fail_syntax(err);
        return NULL;
    }
    const pc_cali_node *node = PC_FIND(&r->nodes, pc_cali_node, (uint32_t)PC_MIN(id, ID_LIMIT));
    if (!node)
        pc_error_set(err, PC_ERR_MALFORMED, "it refers to node %" PRIu64 ", which it lacks", id);
    return node;
}

static inline bool take_attribute(pc_cali_records *r, pc_bytes *rest, uint32_t *attribute,
                                  pc_error *err) {
    const pc_cali_node *node = take_node(r, rest, err);
    if (!node)
        return false;
    *attribute = node->attribute;
    return *attribute != PC_NONE ||
           pc_fail(err, PC_ERR_MALFORMED, "it takes a node for an attribute that is none");
}

/* Nodes */

static uint32_t number_of(pc_bytes text) {
    uint64_t number;
    return pc_parse_decimal(text, &number) && number <= PC_RANK_MAX ? (uint32_t)number : PC_NONE;
}

static bool name_attribute(pc_cali_records *r, pc_cali_node *node, pc_bytes name) {
    pc_cali_attribute attribute = {node->context.is_nested ? PC_CALI_REGION : PC_CALI_OTHER,
                                   pc_strings_intern(&r->texts, name), node->context.unit,
                                   node->context.alias};
    for (size_t i = 0; i < PC_COUNT(roles); i++)
        if (pc_bytes_is(name, roles[i].name))
            attribute.role = roles[i].role;
    node->attribute = (uint32_t)r->attributes.len;
    return attribute.name != PC_NONE && PC_PUSH(r->attributes, attribute);
}

static bool is_region(const pc_dictionary *dictionary, uint32_t node, uint32_t parent,
                      pc_bytes name) {
    if (node >= dictionary->nodes.len || dictionary->nodes.items[node].parent != parent)
        return false;
    pc_frame frame = dictionary->frames.items[dictionary->nodes.items[node].frame];
    return frame.file == PC_EMPTY && !frame.line &&
           pc_bytes_equal(pc_dictionary_text(dictionary, frame.name), name);
}

/* Ranks mostly enter their regions in the same order, and trying the next saves three look-ups. */
static bool enter_region(pc_cali_records *r, pc_cali_context *context, pc_bytes name) {
    if (!r->dump)
        return true;
    pc_dictionary *dictionary = r->dump->dictionary;
    uint32_t path = r->last_path + 1;
    if (!is_region(dictionary, path, context->path, name)) {
        uint32_t string = pc_dictionary_string(dictionary, name);
        path = pc_dictionary_node(dictionary, context->path,
                                  pc_builder_frame_of_ids(r->dump, PC_EMPTY, 0, string));
    }
    context->path = r->last_path = path;
    return path != PC_NONE;
}

/* `node` has its parent's context. False if memory ran out. */
static bool give_value(pc_cali_records *r, pc_cali_node *node, pc_cali_role role, pc_bytes text) {
    pc_cali_context *context = &node->context;
    switch (role) {
    case PC_CALI_REGION:
        return unescape(r, &text) && enter_region(r, context, text);
    case PC_CALI_NAME:
        return unescape(r, &text) && name_attribute(r, node, text);
    case PC_CALI_UNIT:
        context->unit = unescape(r, &text) ? pc_strings_intern(&r->texts, text) : PC_NONE;
        return context->unit != PC_NONE;
    case PC_CALI_ALIAS:
        context->alias = unescape(r, &text) ? pc_strings_intern(&r->texts, text) : PC_NONE;
        return context->alias != PC_NONE;
    case PC_CALI_PROPERTIES:
        context->is_nested = number_of(text) != PC_NONE && number_of(text) & PROPERTY_NESTED;
        return true;
    case PC_CALI_RANK:
        context->rank = number_of(text);
        return true;
    case PC_CALI_WORLD_SIZE:
        context->world_size = number_of(text);
        return true;
    case PC_CALI_CHANNEL:
        context->is_time_series = pc_bytes_is(text, "timeseries");
        return true;
    default:
        return true;
    }
}

/* An id may come again, in files that were joined with cat. */
static bool add_node(pc_cali_records *r, uint64_t id, pc_cali_node node) {
    pc_cali_node *cell = PC_TOUCH(&r->nodes, pc_cali_node, (uint32_t)id);
    if (cell)
        *cell = node;
    return cell;
}

static bool read_node(pc_cali_records *r, pc_bytes rest, pc_error *err) {
    pc_cali_node node = {nothing, PC_NONE};
    uint64_t id;
    uint32_t attribute;
    if (!pc_take_prefix(&rest, ",id=") || !pc_take_decimal(&rest, &id) ||
        !pc_take_prefix(&rest, ",attr="))
        return fail_syntax(err);
    if (id >= ID_LIMIT)
        return pc_fail(err, PC_ERR_LIMIT, "the ids of its nodes reach %d", ID_LIMIT);
    if (id <= PROPERTIES_ID)
        return true;
    if (!take_attribute(r, &rest, &attribute, err))
        return false;
    pc_bytes text = pc_take_prefix(&rest, ",data=") ? take_item(&rest) : pc_bytes_of("");
    if (pc_take_prefix(&rest, ",parent=")) {
        const pc_cali_node *parent = take_node(r, &rest, err);
        if (!parent)
            return false;
        node.context = parent->context;
    }
    if (rest.len)
        return fail_syntax(err);
    return (give_value(r, &node, r->attributes.items[attribute].role, text) &&
            add_node(r, id, node)) ||
           pc_fail_nomem(err);
}

bool pc_cali_records_init(pc_cali_records *records, pc_stream *in, pc_builder *dump,
                          pc_error *err) {
    *records = (pc_cali_records){.lines = {.in = in}, .dump = dump};
    bool ok = pc_strings_intern(&records->texts, pc_bytes_of("")) == PC_EMPTY;
    for (uint64_t id = 0; ok && id <= LAST_TYPE_ID; id++) {
        const char *name = id == NAME_ID         ? "cali.attribute.name"
                           : id == TYPE_ID       ? "cali.attribute.type"
                           : id == PROPERTIES_ID ? "cali.attribute.prop"
                                                 : NULL;
        pc_cali_node node = {nothing, PC_NONE};
        ok = (!name || name_attribute(records, &node, pc_bytes_of(name))) &&
             add_node(records, id, node);
    }
    return ok || pc_fail_nomem(err);
}

/* Snapshots */

/* As in cali-query, the regions of a later node are outside those of an earlier one. */
static uint32_t join_paths(pc_cali_records *r, uint32_t outer, uint32_t inner) {
    if (outer == PC_ROOT || inner == PC_ROOT)
        return outer == PC_ROOT ? inner : outer;
    pc_dictionary *dictionary = r->dump->dictionary;
    for (r->frames.len = 0; inner != PC_ROOT; inner = dictionary->nodes.items[inner].parent)
        if (!PC_PUSH(r->frames, dictionary->nodes.items[inner].frame))
            return PC_NONE;
    while (r->frames.len)
        outer = pc_dictionary_node(dictionary, outer, r->frames.items[--r->frames.len]);
    return outer;
}

static bool read_references(pc_cali_records *r, pc_bytes *rest, pc_error *err) {
    enum { REFERENCES_MAX = 256 };
    pc_cali_context *own = &r->context;
    for (size_t count = 0; pc_take_prefix(rest, "="); count++) {
        if (count == REFERENCES_MAX)
            return pc_fail(err, PC_ERR_LIMIT, "a record refers to over %d nodes", REFERENCES_MAX);
        const pc_cali_node *node = take_node(r, rest, err);
        if (!node)
            return false;
        own->rank = PC_MIN(own->rank, node->context.rank);
        own->world_size = PC_MIN(own->world_size, node->context.world_size);
        own->is_time_series |= node->context.is_time_series;
        own->path = join_paths(r, node->context.path, own->path);
        if (own->path == PC_NONE)
            return pc_fail_nomem(err);
    }
    return true;
}

static bool read_values(pc_cali_records *r, pc_bytes *rest, pc_error *err) {
    for (pc_cali_value value = {0}; pc_take_prefix(rest, "=");) {
        if (!take_attribute(r, rest, &value.attribute, err))
            return false;
        if (!PC_PUSH(r->values, value))
            return pc_fail_nomem(err);
    }
    if (!pc_take_prefix(rest, ",data"))
        return fail_syntax(err);
    for (size_t i = 0; i < r->values.len; i++) {
        pc_cali_value *value = &r->values.items[i];
        if (!pc_take_prefix(rest, "="))
            return pc_fail(err, PC_ERR_MALFORMED, "it has more attributes than values");
        value->text = take_item(rest);
        pc_cali_role role = r->attributes.items[value->attribute].role;
        if (role == PC_CALI_RANK)
            r->context.rank = number_of(value->text);
        else if (role == PC_CALI_WORLD_SIZE)
            r->context.world_size = number_of(value->text);
    }
    return true;
}

static bool read_snapshot(pc_cali_records *r, pc_bytes rest, pc_error *err) {
    r->context = nothing;
    r->values.len = 0;
    if (pc_take_prefix(&rest, ",ref") && !read_references(r, &rest, err))
        return false;
    if (pc_take_prefix(&rest, ",attr") && !read_values(r, &rest, err))
        return false;
    return !rest.len || fail_syntax(err);
}

static bool read_line(pc_cali_records *r, pc_bytes line, pc_error *err) {
    line = pc_without_blanks(line);
    if (pc_take_prefix(&line, "__rec=globals")) {
        bool ok = read_snapshot(r, line, err);
        r->kind = ok ? PC_CALI_GLOBALS : PC_CALI_END;
        return ok || (r->lines.is_open && err->code != PC_ERR_NOMEM);
    }
    if (r->lines.is_open)
        return true;
    if (pc_take_prefix(&line, "__rec=node"))
        return read_node(r, line, err);
    if (!pc_take_prefix(&line, "__rec=ctx"))
        return !line.len || fail_syntax(err);
    r->kind = PC_CALI_SNAPSHOT;
    return read_snapshot(r, line, err);
}

bool pc_cali_records_next(pc_cali_records *records, pc_error *err) {
    records->kind = PC_CALI_END;
    for (pc_bytes line; records->kind == PC_CALI_END && pc_text_lines_take(&records->lines, &line);)
        if (!read_line(records, line, err))
            return err->code != PC_ERR_NOMEM &&
                   pc_fail_in(err, "line %" PRIu64, records->lines.number);
    return true;
}
