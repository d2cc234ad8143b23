/* Turns a pprof message into a dump.
 *
 * The samples first become a tree of steps, one for each distinct path of locations, so that the
 * dictionary is asked about a path once and not once for every sample that runs through it. */
#include "merge/annotations.h"
#include "proto/common/merged_marker.h"
#include "proto/pprof/labels.h"
#include "proto/pprof/notes.h"
#include "proto/pprof/pprof.h"
#include "proto/pprof/wire.h"

#include <inttypes.h>

typedef struct {
    uint32_t metric; /* PC_NONE for a type that repeats an earlier one */
    int64_t scale;
} column;

typedef struct {
    uint32_t parent, location;
} step;

typedef struct {
    pc_builder *dump;
    pc_pprof_message message;
    pc_pprof_selection selection;
    size_t selected;        /* how many samples */
    column *columns;        /* by type */
    uint32_t *strings;      /* by string: the dictionary's plus one, or 0 until asked */
    uint32_t *frames;       /* by function: likewise */
    uint32_t *last_step;    /* by sample; PC_NONE if it is left out */
    PC_VECTOR(step) steps;  /* the first is the empty stack */
    PC_KEYS(step) branches; /* the steps that do not come right after their parent */
    pc_ids branch_steps;    /* by branch */
    pc_pprof_visits visits; /* the first is the root */
    uint32_t *last_visit;   /* by step */
    pc_value *passing;      /* by step: the inclusive value of one type */
    pc_ids path;
} reader;

static void free_reader(reader *r) {
    pc_pprof_message_free(&r->message);
    free(r->selection.items);
    free(r->columns);
    free(r->strings);
    free(r->frames);
    free(r->last_step);
    free(r->steps.items);
    PC_KEYS_FREE(r->branches);
    free(r->branch_steps.items);
    free(r->visits.items);
    free(r->last_visit);
    free(r->passing);
    free(r->path.items);
}

static bool fail_missing(const char *what, uint64_t id, pc_error *err) {
    return pc_fail(err, PC_ERR_MALFORMED,
                   "it refers to %s %" PRIu64 ", which it lacks: cut or damaged", what, id);
}

/* Metrics */

/* Files with different periods can only be added in the period's own type. So a file that only
 * counts samples gets that type too, as Go's CPU profiles have it. */
static bool add_weighted_type(pc_pprof_message *m, pc_error *err) {
    if (m->types.len != 1 || m->period <= 0)
        return true;
    pc_bytes name;
    pc_bytes unit;
    pc_bytes period_name;
    if (!pc_pprof_text(m, m->types.items[0].name, &name, err) ||
        !pc_pprof_text(m, m->types.items[0].unit, &unit, err) ||
        !pc_pprof_text(m, m->period_type.name, &period_name, err))
        return false;
    if (!(pc_bytes_is(name, "samples") || pc_bytes_is(name, "sample")) ||
        !pc_bytes_is(pc_base_unit(unit, &(int64_t){0}), "count") || !period_name.len ||
        pc_bytes_starts(period_name, "sample"))
        return true;
    if (!PC_PUSH(m->types, m->period_type) || !PC_EXTEND(m->values, 2 * m->samples.len))
        return pc_fail_nomem(err);
    m->default_type = m->period_type.name;
    for (size_t sample = m->samples.len; sample--;) {
        pc_value count = m->values.items[sample];
        m->values.items[2 * sample] = count;
        if (!pc_value_from_integer(count, m->period, &m->values.items[2 * sample + 1]))
            return pc_fail_too_large(err);
    }
    return true;
}

static bool declare_column(reader *r, size_t type, pc_error *err) {
    pc_bytes name;
    pc_bytes unit;
    if (!pc_pprof_text(&r->message, r->message.types.items[type].name, &name, err) ||
        !pc_pprof_text(&r->message, r->message.types.items[type].unit, &unit, err))
        return false;
    column *own = &r->columns[type];
    own->metric = pc_builder_metric(r->dump, name, unit, &own->scale);
    if (own->metric == PC_NONE)
        return pc_fail_nomem(err);
    for (size_t earlier = 0; earlier < type; earlier++) {
        if (r->columns[earlier].metric == own->metric) {
            pc_error_set(&r->dump->remark, PC_ERR_MALFORMED,
                         "it has the sample type '%.*s' twice; only the first was read",
                         PC_BYTES_ARGS(name));
            r->dump->partial = true;
            own->metric = PC_NONE;
            break;
        }
    }
    return true;
}

static bool declare_columns(reader *r, pc_error *err) {
    enum { TYPES_MAX = 4096 };
    const pc_pprof_message *m = &r->message;
    if (m->types.len > TYPES_MAX)
        return pc_fail(err, PC_ERR_LIMIT, "it has over %d sample types", TYPES_MAX);
    for (size_t type = 0; type < m->types.len; type++)
        if (!declare_column(r, type, err))
            return false;
    if (!m->types.len)
        return true;
    pc_bytes name; /* viewers show the last type unless told otherwise */
    return pc_pprof_text(m,
                         m->default_type ? m->default_type : m->types.items[m->types.len - 1].name,
                         &name, err) &&
           pc_builder_note(r->dump, PC_ROOT, PC_NOTE_DEFAULT_METRIC, name, 0, PC_SUM, PC_ONE, err);
}

/* Frames */

static bool string_of(reader *r, uint64_t string, uint32_t *id, pc_error *err) {
    if (string >= r->message.text_ends.len || !r->strings[string]) {
        pc_bytes text;
        if (!pc_pprof_text(&r->message, string, &text, err))
            return false;
        r->strings[string] = pc_dictionary_string(r->dump->dictionary, text) + 1;
    }
    *id = r->strings[string] - 1;
    return true;
}

/* "libm.so.6+0x1a2b": where the library was loaded differs from one process to the next. */
static bool address_frame(reader *r, const pc_pprof_location *location, uint32_t *frame,
                          pc_error *err) {
    size_t found = PC_PPROF_FIND(r->message.mappings, location->mapping);
    pc_pprof_mapping mapping =
        found == SIZE_MAX ? (pc_pprof_mapping){0} : r->message.mappings.items[found];
    pc_bytes file;
    if (!pc_pprof_text(&r->message, mapping.file, &file, err))
        return false;
    const uint8_t *slash = memrchr(file.data, '/', file.len);
    pc_buffer name = {0};
    pc_buffer_add_bytes(
        &name, pc_bytes_slice(file, slash ? (size_t)(slash + 1 - file.data) : 0, file.len));
    pc_buffer_printf(&name, "%s0x%" PRIx64, name.len ? "+" : "",
                     location->address - mapping.start + mapping.offset);
    *frame = name.failure ? PC_NONE : pc_builder_frame(r->dump, file, 0, pc_buffer_bytes(&name));
    pc_buffer_free(&name);
    return true;
}

static bool frame_of(reader *r, const pc_pprof_location *location, uint64_t function_id,
                     uint32_t *frame, pc_error *err) {
    size_t found = PC_PPROF_FIND(r->message.functions, function_id);
    if (found == SIZE_MAX)
        return function_id ? fail_missing("function", function_id, err)
                           : address_frame(r, location, frame, err);
    if (!r->frames[found]) {
        const pc_pprof_function *function = &r->message.functions.items[found];
        uint32_t name;
        uint32_t file;
        if (!string_of(r, function->name ? function->name : function->system_name, &name, err) ||
            !string_of(r, function->file, &file, err))
            return false;
        if (name == PC_EMPTY && file == PC_EMPTY)
            return address_frame(r, location, frame, err);
        r->frames[found] = pc_builder_frame_of_ids(r->dump, file, function->start_line, name) + 1;
    }
    *frame = r->frames[found] - 1;
    return true;
}

/* Steps */

/* Most steps come right after their parent, and need no hashing. There is room for one more. */
static inline uint32_t take_step(reader *r, step next) {
    uint32_t id = next.parent + 1;
    if (id < r->steps.len) {
        if (memcmp(&r->steps.items[id], &next, sizeof next) == 0)
            return id;
        uint32_t branch = PC_INTERN(r->branches, &next);
        if (branch < r->branch_steps.len)
            return r->branch_steps.items[branch];
        id = (uint32_t)r->steps.len;
        if (branch == PC_NONE || !PC_PUSH(r->branch_steps, id))
            return PC_NONE;
    }
    r->steps.items[r->steps.len++] = next;
    return id;
}

static bool walk(reader *r, pc_bytes ids, uint32_t *last, pc_error *err) {
    if (r->steps.len + ids.len >= INT32_MAX || !PC_RESERVE(r->path, ids.len) ||
        !PC_RESERVE(r->steps, r->steps.len + ids.len))
        return pc_fail_nomem(err);
    size_t depth = 0;
    for (uint64_t id; ids.len;) {
        if (!pc_wire_take_varint(&ids, &id))
            return pc_fail(err, PC_ERR_MALFORMED, "a sample's stack is damaged");
        size_t location = PC_PPROF_FIND(r->message.locations, id);
        if (location == SIZE_MAX)
            return fail_missing("location", id, err);
        r->path.items[depth++] = (uint32_t)location;
    }
    uint32_t at = 0;
    while (depth && at != PC_NONE)
        at = take_step(r, (step){at, r->path.items[--depth]});
    *last = at;
    return at != PC_NONE || pc_fail_nomem(err);
}

static bool has_values(const pc_pprof_message *m, size_t sample) {
    for (size_t type = 0; type < m->types.len; type++)
        if (m->values.items[sample * m->types.len + type])
            return true;
    return false;
}

static bool find_steps(reader *r, pc_error *err) {
    const pc_pprof_message *m = &r->message;
    if (!PC_PUSH(r->steps, (step){PC_NONE, PC_NONE}) || !PC_RESERVE(r->branches, m->samples.len) ||
        !PC_RESERVE(r->branch_steps, m->samples.len) ||
        !PC_RESERVE(r->steps, m->locations.len + 4 * m->samples.len) ||
        !pc_hash_index_reserve(&r->branches.index, m->samples.len))
        return pc_fail_nomem(err);
    for (size_t sample = 0; sample < m->samples.len; sample++) {
        pc_bytes labels = m->samples.items[sample];
        pc_bytes ids = pc_bytes_split(&labels, 0);
        bool selected = true;
        r->last_step[sample] = PC_NONE;
        if ((r->selection.len && !pc_pprof_select(&r->selection, m, labels, &selected, err)) ||
            (selected && has_values(m, sample) && !walk(r, ids, &r->last_step[sample], err)))
            return false;
        r->selected += selected;
    }
    return true;
}

/* Nodes */

/* A node's first child is mostly made right after it, and lies beside it in memory. */
static inline uint32_t child_of(pc_dictionary *dictionary, uint32_t parent, uint32_t frame) {
    uint32_t next = parent + 1;
    if (next < dictionary->nodes.len && dictionary->nodes.items[next].parent == parent &&
        dictionary->nodes.items[next].frame == frame)
        return next;
    return pc_dictionary_node(dictionary, parent, frame);
}

/* Goes from the visit `*at` into `frame`, which is running `line`. */
static inline bool descend(reader *r, uint32_t *at, uint32_t step_id, uint32_t frame, int64_t line,
                           pc_error *err) {
    const pc_pprof_visit *caller = &r->visits.items[*at];
    pc_pprof_visit next = {child_of(r->dump->dictionary, caller->node, frame), step_id, line,
                           caller->line};
    *at = (uint32_t)r->visits.len;
    return (next.node != PC_NONE && PC_PUSH(r->visits, next)) || pc_fail_nomem(err);
}

static bool place_step(reader *r, uint32_t id, pc_error *err) {
    const pc_pprof_message *m = &r->message;
    const pc_pprof_location *location = &m->locations.items[r->steps.items[id].location];
    uint32_t *at = &r->last_visit[id];
    *at = r->last_visit[r->steps.items[id].parent];
    uint32_t frame;
    if (location->first_line == location->end_line)
        return address_frame(r, location, &frame, err) && descend(r, at, id, frame, 0, err);
    for (size_t inlined = location->end_line; inlined-- > location->first_line;) {
        pc_pprof_line line = m->lines.items[inlined];
        if (!frame_of(r, location, line.function, &frame, err) ||
            !descend(r, at, id, frame, line.number, err))
            return false;
    }
    return true;
}

/* Every step repeats the inlined calls of its location, so a small file could stand for billions.
 */
static bool check_inlining(const reader *r, pc_error *err) {
    enum { MEAN_INLINED_MAX = 64, ALWAYS_ALLOWED = 1 << 22 };
    uint64_t frames = 0;
    for (size_t id = 1; id < r->steps.len; id++) {
        const pc_pprof_location *location =
            &r->message.locations.items[r->steps.items[id].location];
        frames += location->end_line - location->first_line;
    }
    return frames <= ALWAYS_ALLOWED + (uint64_t)r->steps.len * MEAN_INLINED_MAX ||
           pc_fail(err, PC_ERR_LIMIT, "its inlined calls would unfold into %" PRIu64 " frames",
                   frames);
}

static bool place_steps(reader *r, pc_error *err) {
    r->last_visit = PC_NEW_ARRAY(uint32_t, r->steps.len);
    if (!r->last_visit || !PC_RESERVE(r->visits, r->steps.len * 2) ||
        !PC_PUSH(r->visits, (pc_pprof_visit){.node = PC_ROOT}))
        return pc_fail_nomem(err);
    for (uint32_t id = 1; id < r->steps.len; id++)
        if (!place_step(r, id, err))
            return false;
    return true;
}

/* Values */

/* A CPU profile counts samples, and gives the same again times its period. The lines of the one say
 * all that those of the other would. */
static bool repeats_next_type(const reader *r, size_t type) {
    const pc_pprof_message *m = &r->message;
    if (type + 2 != m->types.len || m->period <= 1 || r->columns[type + 1].metric == PC_NONE ||
        !pc_bytes_is(pc_metric_name(r->dump->dictionary, r->columns[type].metric), "samples"))
        return false;
    for (size_t sample = 0; sample < m->samples.len; sample++) {
        const pc_value *values = &m->values.items[sample * m->types.len + type];
        pc_value product;
        if (!pc_value_from_integer(values[0], m->period, &product) || product != values[1])
            return false;
    }
    return true;
}

static bool add_column(reader *r, size_t type, pc_error *err) {
    const pc_pprof_message *m = &r->message;
    column own = r->columns[type];
    memset(r->passing, 0, r->steps.len * sizeof *r->passing);
    for (size_t sample = 0; sample < m->samples.len; sample++) {
        uint32_t last = r->last_step[sample];
        pc_value value = m->values.items[sample * m->types.len + type];
        if (last == PC_NONE || !value)
            continue;
        if (!pc_value_from_integer(value, own.scale, &value))
            return pc_fail_too_large(err);
        if (!pc_builder_add(r->dump, own.metric, r->visits.items[r->last_visit[last]].node, value,
                            err))
            return false;
        r->passing[last] += value;
    }
    if (repeats_next_type(r, type))
        return true;
    for (size_t id = r->steps.len; id-- > 1;)
        r->passing[r->steps.items[id].parent] += r->passing[id];
    return pc_pprof_add_lines(&r->visits, r->passing, own.metric, r->dump) || pc_fail_nomem(err);
}

static bool add_columns(reader *r, pc_error *err) {
    r->passing = PC_NEW_ARRAY(pc_value, r->steps.len);
    if (!r->passing)
        return pc_fail_nomem(err);
    for (size_t type = 0; type < r->message.types.len; type++)
        if (r->columns[type].metric != PC_NONE && !add_column(r, type, err))
            return false;
    return true;
}

/* The file */

static bool prepare(reader *r, const pc_read_options *options, pc_error *err) {
    const pc_pprof_message *m = &r->message;
    r->columns = PC_NEW_ARRAY(column, m->types.len);
    r->strings = PC_NEW_ARRAY(uint32_t, m->text_ends.len);
    r->frames = PC_NEW_ARRAY(uint32_t, m->functions.len);
    r->last_step = PC_NEW_ARRAY(uint32_t, m->samples.len);
    bool ok = r->columns && r->strings && r->frames && r->last_step;
    for (size_t i = 0; ok && i < options->labels.len; i++)
        ok = pc_pprof_selection_add(&r->selection, options->labels.items[i]);
    return ok || pc_fail_nomem(err);
}

static void add_remark(reader *r) {
    if (r->dump->partial)
        return;
    if (!r->message.samples.len) {
        pc_error_set(&r->dump->remark, PC_OK, "it has no samples");
        return;
    }
    if (r->selection.len && !r->selected)
        pc_error_set(&r->dump->remark, PC_OK,
                     "none of its samples has the values that --label asks for");
    for (size_t i = 0; i < r->selection.len; i++)
        if (!r->selection.items[i].seen)
            pc_error_set(&r->dump->remark, PC_OK, "none of its samples has the label '%.*s'",
                         PC_BYTES_ARGS(r->selection.items[i].key));
}

static bool read_marker(pc_stream *in, pc_builder *dump, pc_error *err) {
    pc_buffer marker = {0};
    bool ok = true;
    while (ok && !pc_pprof_peek_marker(pc_stream_window(in), &marker, err)) {
        ok = err->code == PC_ERR_TRUNCATED;
        if (!pc_stream_fill(in, pc_stream_available(in) + 1))
            break; /* reading the message will say where it ends */
    }
    ok = ok && pc_merged_marker_read(pc_buffer_bytes(&marker), dump, &dump->values.traits, err);
    pc_buffer_free(&marker);
    return ok;
}

static bool read_file(reader *r, pc_stream *in, const pc_read_options *options, pc_error *err) {
    if (!read_marker(in, r->dump, err) ||
        !pc_pprof_message_read(&r->message, in, options->labels.len > 0, err))
        return false;
    /* The period of a merge is only the largest of its inputs'. */
    if (!r->dump->merged_from.len && !add_weighted_type(&r->message, err))
        return false;
    if (!prepare(r, options, err) || !declare_columns(r, err) ||
        !pc_pprof_add_facts(&r->message, r->dump, err))
        return false;
    if (!find_steps(r, err) || !check_inlining(r, err) || !place_steps(r, err))
        return false;
    if (!add_columns(r, err))
        return false;
    add_remark(r);
    return true;
}

bool pc_pprof_read(pc_stream *in, const pc_read_options *options, pc_builder *dump, pc_error *err) {
    reader r = {.dump = dump};
    bool ok = read_file(&r, in, options, err);
    free_reader(&r);
    return ok;
}
