/* One pass over a marshalled stats dict, building no objects. It takes any encoding, and leaves the
 * bytes that cProfile writes to the faster fast_path.c. */
#include "base/text.h"
#include "proto/pstats/fast_path.h"
#include "proto/pstats/pstats.h"

#include <math.h>
#include <stdio.h>

enum { LONG_DIGITS_MAX = 7 };

/* As large a count as can still be scaled to a value. */
#define COUNT_LIMIT (PC_VALUE_LIMIT / PC_ONE)

typedef struct {
    bool is_float;
    double real;
    pc_value integer;
} number;

typedef struct {
    pc_stat stat;
    size_t first_call, end_call;
} shared_part;

typedef struct {
    pc_stream *in;
    pc_parsed_dict *parsed;
    pc_error *err;
    slot_list slots;
    pc_ids interned; /* Python 2's table of strings */
    /* Objects that were flagged, and so may be referred to later. */
    PC_VECTOR(number) numbers;
    PC_VECTOR(shared_part) parts;
    bool recording; /* the calls being read belong to such an object, so they must be in one list */
    size_t replayed;
    bool was_minus_zero; /* the latest number; write.c gives that for a time that is unknown */
} parser;

typedef struct {
    uint8_t type; /* without the flag */
    uint64_t offset;
    uint32_t own_slot; /* PC_NONE unless flagged */
    slot target;       /* of a reference */
} object;

static bool take(parser *p, size_t len, const char *what, pc_bytes *bytes) {
    return pc_stream_take(p->in, len, what, bytes, p->err);
}

static bool take_size(parser *p, bool is_short, const char *what, uint32_t *size) {
    pc_bytes bytes;
    if (!take(p, is_short ? 1 : 4, what, &bytes))
        return false;
    *size = is_short ? bytes.data[0] : pc_load_le32(bytes.data);
    return true;
}

static bool unexpected(parser *p, const object *found, const char *what) {
    if (found->type == PC_MARSHAL_REF)
        return pc_fail_at(p->err, PC_ERR_MALFORMED, found->offset,
                          "expected %s, found a reference to something else", what);
    return pc_fail_at(p->err, PC_ERR_MALFORMED, found->offset,
                      "expected %s, found marshal type 0x%02x", what, found->type);
}

static bool begin(parser *p, const char *what, object *o) {
    *o = (object){.offset = pc_stream_offset(p->in), .own_slot = PC_NONE};
    pc_bytes type;
    if (!take(p, 1, what, &type))
        return false;
    o->type = type.data[0] & ~PC_MARSHAL_FLAG & 0xFF;
    if (o->type == PC_MARSHAL_REF) {
        uint32_t index;
        if (!take_size(p, false, what, &index))
            return false;
        if (index >= p->slots.len)
            return pc_fail_at(p->err, PC_ERR_MALFORMED, o->offset, "a reference to nothing");
        o->target = p->slots.items[index];
    } else if (type.data[0] & PC_MARSHAL_FLAG && o->type != PC_MARSHAL_TRUE) {
        o->own_slot = (uint32_t)p->slots.len;
        return PC_PUSH(p->slots, (slot){UNFINISHED, 0}) || pc_fail_nomem(p->err);
    }
    return true;
}

static bool finish(parser *p, const object *o, slot_kind kind, size_t payload) {
    if (o->own_slot != PC_NONE)
        p->slots.items[o->own_slot] = (slot){kind, (uint32_t)payload};
    return true;
}

static bool finish_part(parser *p, const object *o, slot_kind kind, shared_part part) {
    if (o->own_slot != PC_NONE && !PC_PUSH(p->parts, part))
        return pc_fail_nomem(p->err);
    return finish(p, o, kind, p->parts.len - 1);
}

static bool is_tuple(const object *o) {
    return o->type == PC_MARSHAL_TUPLE || o->type == PC_MARSHAL_SMALL_TUPLE;
}

static bool tuple_size(parser *p, const object *o, const char *what, uint32_t *size) {
    return (is_tuple(o) || unexpected(p, o, what)) &&
           take_size(p, o->type == PC_MARSHAL_SMALL_TUPLE, what, size);
}

static bool require_size(parser *p, const object *o, const char *what, uint32_t size,
                         uint32_t wanted) {
    return size == wanted || pc_fail_at(p->err, PC_ERR_MALFORMED, o->offset,
                                        "%s has %u items, not %u", what, size, wanted);
}

/* Numbers */

static bool long_payload(parser *p, const object *o, pc_value *integer) {
    uint32_t size;
    if (!take_size(p, false, "a number", &size))
        return false;
    bool negative = size > INT32_MAX;
    size_t digits = negative ? -size : size;
    pc_bytes bytes;
    if (digits > LONG_DIGITS_MAX)
        return pc_fail_at(p->err, PC_ERR_LIMIT, o->offset,
                          "a number too large to be a measurement");
    if (!take(p, digits * 2, "a number", &bytes))
        return false;
    for (*integer = 0; digits--;)
        *integer = *integer << PC_MARSHAL_DIGIT_BITS | bytes.data[2 * digits] |
                   bytes.data[2 * digits + 1] << 8;
    *integer = negative ? -*integer : *integer;
    return true;
}

static bool text_float_payload(parser *p, const object *o, double *real) {
    uint32_t size;
    pc_bytes bytes;
    if (!take_size(p, true, "a number", &size) || !take(p, size, "a number", &bytes))
        return false;
    char text[UINT8_MAX + 1];
    char *end;
    snprintf(text, sizeof text, "%.*s", PC_BYTES_ARGS(bytes));
    *real = strtod(text, &end);
    return (size && end == text + size) || unexpected(p, o, "a number");
}

static double load_double(const uint8_t *at) {
    uint64_t bits = pc_load_le64(at);
    double real;
    memcpy(&real, &bits, sizeof real);
    return real;
}

static bool number_payload(parser *p, const object *o, number *n) {
    *n = (number){.is_float = o->type == PC_MARSHAL_FLOAT || o->type == PC_MARSHAL_TEXT_FLOAT};
    pc_bytes bytes;
    switch (o->type) {
    case PC_MARSHAL_REF:
        if (o->target.kind == NUMBER)
            *n = p->numbers.items[o->target.payload];
        else
            n->integer = (int32_t)o->target.payload;
        return o->target.kind == NUMBER || o->target.kind == SMALL_INT ||
               unexpected(p, o, "a number");
    case PC_MARSHAL_INT:
        if (!take(p, 4, "a number", &bytes))
            return false;
        n->integer = (int32_t)pc_load_le32(bytes.data);
        return true;
    case PC_MARSHAL_INT64:
    case PC_MARSHAL_FLOAT:
        if (!take(p, 8, "a number", &bytes))
            return false;
        n->integer = (int64_t)pc_load_le64(bytes.data);
        n->real = load_double(bytes.data);
        return true;
    case PC_MARSHAL_LONG:
        return long_payload(p, o, &n->integer);
    case PC_MARSHAL_TEXT_FLOAT:
        return text_float_payload(p, o, &n->real);
    default:
        return unexpected(p, o, "a number");
    }
}

/* The rest of a number, times `scale`. Counts, whose scale is 1, may be floats only if whole. */
static bool scaled_payload(parser *p, const object *o, int64_t scale, pc_value *value) {
    number n;
    if (!number_payload(p, o, &n))
        return false;
    p->was_minus_zero = n.is_float && n.real == 0 && signbit(n.real);
    bool fits = n.is_float ? pc_value_from_double(n.real, scale, value)
                           : pc_value_from_integer(n.integer, scale, value);
    bool is_too_large =
        fits ? scale == 1 && pc_value_abs(*value) >= COUNT_LIMIT : !n.is_float || isfinite(n.real);
    if (!fits || is_too_large || (scale == 1 && n.is_float && (double)*value != n.real))
        return pc_fail_at(p->err, is_too_large ? PC_ERR_LIMIT : PC_ERR_MALFORMED, o->offset,
                          "%g cannot be a %s", n.is_float ? n.real : (double)n.integer,
                          scale == 1 ? "count" : "time");
    if (o->type == PC_MARSHAL_INT)
        return finish(p, o, SMALL_INT, (uint32_t)n.integer);
    if (o->own_slot != PC_NONE && !PC_PUSH(p->numbers, n))
        return pc_fail_nomem(p->err);
    return finish(p, o, NUMBER, p->numbers.len - 1);
}

static bool any_number(parser *p, int64_t scale, pc_value *value) {
    object o;
    return begin(p, "a number", &o) && scaled_payload(p, &o, scale, value);
}

/* pyinstrument stores -1 for the counts that it does not know, and pstats adds those up. */
static void mark_unknown(pc_stat *stat, unsigned unknown) {
    if (stat->calls < 0 || stat->primitive_calls < 0) {
        unknown |= PC_UNKNOWN_CALLS;
        stat->calls = 0;
    }
    if (unknown)
        stat->primitive_calls = -(pc_value)unknown;
}

static bool any_stat(parser *p, pc_value *first_count, pc_value *second_count, pc_stat *stat) {
    if (!any_number(p, 1, first_count) || !any_number(p, 1, second_count))
        return false;
    mark_unknown(stat, 0);
    return any_number(p, PC_SECOND, &stat->self) && any_number(p, PC_SECOND, &stat->cumulative);
}

/* Strings and keys */

/* Python 2 names are raw bytes. Escaped as Python 3 would, they merge with its names. */
static uint32_t add_string(pc_parsed_dict *parsed, pc_bytes text) {
    size_t start = parsed->text.len;
    if (pc_text_is_ascii(text))
        pc_buffer_add_bytes(&parsed->text, text);
    else
        pc_text_add_surrogate_escaped(&parsed->text, text);
    bool ok = !parsed->text.failure &&
              PC_PUSH(parsed->strings, (pc_bytes){.len = parsed->text.len - start});
    return ok ? (uint32_t)parsed->strings.len - 1 : PC_NONE;
}

static bool any_string(parser *p, uint32_t *string) {
    static const char long_types[] = {PC_MARSHAL_ASCII, PC_MARSHAL_ASCII_INTERNED,
                                      PC_MARSHAL_UTF8,  PC_MARSHAL_INTERNED,
                                      PC_MARSHAL_BYTES, PC_MARSHAL_STRING_REF};
    object o;
    if (!begin(p, "a name", &o))
        return false;
    *string = o.target.payload;
    if (o.target.kind == STRING)
        return true;
    bool is_short = o.type == PC_MARSHAL_SHORT_ASCII || o.type == PC_MARSHAL_SHORT_ASCII_INTERNED;
    uint32_t size;
    pc_bytes text;
    if (!is_short && !memchr(long_types, o.type, sizeof long_types))
        return unexpected(p, &o, "a name");
    if (!take_size(p, is_short, "a name", &size))
        return false;
    if (o.type == PC_MARSHAL_STRING_REF) {
        if (size >= p->interned.len)
            return pc_fail_at(p->err, PC_ERR_MALFORMED, o.offset, "a reference to nothing");
        *string = p->interned.items[size];
        return true;
    }
    if (!take(p, size, "a name", &text))
        return false;
    *string = add_string(p->parsed, text);
    if (*string == PC_NONE || (o.type == PC_MARSHAL_INTERNED && !PC_PUSH(p->interned, *string)))
        return pc_fail_nomem(p->err);
    return finish(p, &o, STRING, *string);
}

/* `python -m profile` names one function by the program's code object. That is skipped, but the
 * strings and ints in it are taken, since later records refer to them. */

#define CODE_FIRST_LINE UINT32_MAX /* in `left`: four bytes with no type */

typedef struct {
    pc_ids left;           /* for each open container, how many objects it still has */
    size_t header, tables; /* a code object's bytes before its objects, and objects at its end */
} code_skipper;

/* The layout differs between Pythons. A module's code has no arguments or locals, so where its
 * flags and its bytecode stand tells which it is. */
static void detect_code_layout(parser *p, code_skipper *s) {
    enum { INT = 4, MOST_INTS = 6, NO_FREE_VARIABLES = 0x40 };
    *s = (code_skipper){.header = (size_t)MOST_INTS * INT, .tables = 1}; /* 3.8 to 3.10 */
    if (!pc_stream_fill(p->in, s->header + 1))
        return;
    const uint8_t *ints = p->in->at + 1;
    for (size_t count = 4; count < MOST_INTS; count++) {
        bool has_old_flag = ints[(count - 1) * INT] & NO_FREE_VARIABLES; /* up to 3.10 */
        if ((ints[count * INT] & ~PC_MARSHAL_FLAG) == PC_MARSHAL_BYTES &&
            (has_old_flag || count > 4)) {
            *s = (code_skipper){.header = count * INT, .tables = has_old_flag ? 1 : 2};
            return;
        }
    }
}

static bool skip_object(parser *p, code_skipper *s) {
    static const char what[] = "a code object";
    enum { OBJECTS_BEFORE_LINE = 8, SLICE_OBJECTS = 3 };
    int type = pc_stream_fill(p->in, 1) ? *p->in->at & ~PC_MARSHAL_FLAG : 0;
    if (type && strchr("zZaAutsR", type))
        return any_string(p, &(uint32_t){0});
    if (type == PC_MARSHAL_INT || type == PC_MARSHAL_INT64)
        return any_number(p, 1, &(pc_value){0});
    object o;
    pc_bytes unused;
    uint32_t size = SLICE_OBJECTS;
    if (!begin(p, what, &o))
        return false;
    if (type == PC_MARSHAL_CODE) {
        if (!PC_PUSH(s->left, (uint32_t)s->tables) || !PC_PUSH(s->left, CODE_FIRST_LINE) ||
            !PC_PUSH(s->left, OBJECTS_BEFORE_LINE))
            return pc_fail_nomem(p->err);
        return take(p, s->header, what, &unused);
    }
    if (type == PC_MARSHAL_FLOAT || type == 'y') /* a complex number */
        return take(p, type == 'y' ? 16 : 8, what, &unused);
    if (type == PC_MARSHAL_LONG)
        return take_size(p, false, what, &size) &&
               take(p, 2 * (size_t)(size > INT32_MAX ? -size : size), what, &unused);
    if (type && strchr("rNTF.", type)) /* a reference, None, a bool or the ellipsis */
        return true;
    if (!is_tuple(&o) && type != '>' && type != ':') /* a frozen set, a slice */
        return unexpected(p, &o, "a constant");
    if (type != ':' && !take_size(p, type == PC_MARSHAL_SMALL_TUPLE, what, &size))
        return false;
    return PC_PUSH(s->left, PC_MIN(size, CODE_FIRST_LINE - 1)) || pc_fail_nomem(p->err);
}

static bool skip_code(parser *p) {
    code_skipper s;
    detect_code_layout(p, &s);
    bool ok = skip_object(p, &s);
    while (ok && s.left.len) {
        uint32_t left = s.left.items[s.left.len - 1]--;
        s.left.len -= !left || left == CODE_FIRST_LINE;
        if (left == CODE_FIRST_LINE)
            ok = take_size(p, false, "a code object", &left);
        else if (left)
            ok = skip_object(p, &s);
    }
    free(s.left.items);
    return ok;
}

static bool any_name(parser *p, uint32_t *string) {
    if (!pc_stream_fill(p->in, 1) || (*p->in->at & ~PC_MARSHAL_FLAG) != PC_MARSHAL_CODE)
        return any_string(p, string);
    object code = {.own_slot = *p->in->at & PC_MARSHAL_FLAG ? (uint32_t)p->slots.len : PC_NONE};
    if (!skip_code(p))
        return false;
    *string = add_string(p->parsed, pc_bytes_of("<code object>"));
    return *string == PC_NONE ? pc_fail_nomem(p->err) : finish(p, &code, STRING, *string);
}

/* Python 3.15 adds the entry ('__sampled__',): True. */
static bool sampling_marker(parser *p, const object *key) {
    uint32_t name;
    object value;
    if (!any_string(p, &name) || !begin(p, "the sampling marker", &value))
        return false;
    if (!pc_bytes_ends(pc_buffer_bytes(&p->parsed->text), PC_PSTATS_SAMPLED_KEY) ||
        value.type != PC_MARSHAL_TRUE)
        return require_size(p, key, "a function's key", 1, 3);
    p->parsed->traits |= PC_SAMPLED_STATS;
    return finish(p, key, MARKER, 0);
}

/* Gives PC_NONE after the sampling marker and its value. */
static bool any_key(parser *p, uint32_t *frame) {
    static const char what[] = "a function's key";
    object o;
    if (!begin(p, what, &o))
        return false;
    *frame = o.target.kind == KEY ? o.target.payload : PC_NONE;
    if (o.target.kind == KEY)
        return true;
    uint32_t size;
    if (!tuple_size(p, &o, what, &size))
        return false;
    if (size == 1)
        return sampling_marker(p, &o);
    uint32_t file;
    uint32_t name;
    pc_value line;
    if (!require_size(p, &o, what, size, 3) || !any_string(p, &file) || !any_number(p, 1, &line) ||
        !any_name(p, &name))
        return false;
    if (line != (int64_t)line)
        return pc_fail_at(p->err, PC_ERR_MALFORMED, o.offset, "an impossible line number");
    *frame = (uint32_t)p->parsed->keys.len;
    return (PC_PUSH(p->parsed->keys, (pc_frame){file, name, (int64_t)line}) ||
            pc_fail_nomem(p->err)) &&
           finish(p, &o, KEY, *frame);
}

/* Rows and their callers */

/* With no caller it is the function's own stat. */
static bool add_stat(parser *p, uint32_t caller, uint32_t callee, const pc_stat *stat) {
    return PC_PUSH(p->parsed->others, (pc_parsed_stat){{caller, callee}, *stat}) ||
           pc_fail_nomem(p->err);
}

/* Adds the calls of a dict that an earlier row has too. */
static bool replay(parser *p, uint32_t callee, const object *o) {
    shared_part part = p->parts.items[o->target.payload];
    p->replayed += part.end_call - part.first_call;
    if (p->replayed > o->offset) /* or a small file could stand for billions of edges */
        return pc_fail_at(p->err, PC_ERR_LIMIT, o->offset, "too many rows share their callers");
    for (size_t i = part.first_call; i < part.end_call; i++) {
        pc_parsed_stat made = p->parsed->others.items[i];
        if (!add_stat(p, made.of.caller, callee, &made.stat))
            return false;
    }
    return true;
}

static bool any_call(parser *p, pc_parsed_stat *made) {
    static const char what[] = "a caller's numbers";
    uint64_t offset = pc_stream_offset(p->in);
    object o;
    if (!any_key(p, &made->of.caller))
        return false;
    if (made->of.caller == PC_NONE)
        return pc_fail_at(p->err, PC_ERR_MALFORMED, offset, "the sampling marker is no caller");
    if (!begin(p, what, &o))
        return false;
    pc_stat *stat = &made->stat;
    if (!is_tuple(&o) && o.target.kind != EDGE_VALUE) { /* `profile` and samplers give one count */
        *stat = (pc_stat){0};
        bool ok = scaled_payload(p, &o, 1, &stat->calls);
        mark_unknown(stat, PC_UNKNOWN_TIMES);
        return ok;
    }
    p->parsed->traits |= PC_TIMED_EDGES;
    if (o.target.kind == EDGE_VALUE) {
        *stat = p->parts.items[o.target.payload].stat;
        return true;
    }
    uint32_t size;
    if (!tuple_size(p, &o, what, &size) || !require_size(p, &o, "a caller's tuple", size, 4) ||
        !any_stat(p, &stat->calls, &stat->primitive_calls, stat))
        return false;
    if (p->was_minus_zero && !stat->self)
        stat->primitive_calls = -(pc_value)(pc_stat_unknown(stat) | PC_UNKNOWN_TIMES);
    return finish_part(p, &o, EDGE_VALUE, (shared_part){.stat = *stat});
}

/* Dicts */

/* Whether the dict ends here; if so, its end is taken. */
static bool dict_ends(parser *p) {
    bool ends = pc_stream_fill(p->in, 1) && *p->in->at == PC_MARSHAL_DICT_END;
    p->in->at += ends;
    return ends;
}

/* The rest of a dict of callers. */
static bool calls_to(parser *p, uint32_t callee) {
    while (callee != PC_NONE && !dict_ends(p)) {
        pc_parsed_stat made;
        if ((p->recording || !pc_pstats_take_fast(p->in, p->parsed, &p->slots, &callee, true)) &&
            (!any_call(p, &made) || !add_stat(p, made.of.caller, callee, &made.stat)))
            return false;
    }
    return true;
}

static bool any_callers(parser *p, uint32_t callee) {
    static const char what[] = "a dict of callers";
    object o;
    if (!begin(p, what, &o))
        return false;
    if (o.target.kind == CALLERS)
        return replay(p, callee, &o);
    size_t first = p->parsed->others.len;
    p->recording |= o.own_slot != PC_NONE;
    return (o.type == PC_MARSHAL_DICT || unexpected(p, &o, what)) && calls_to(p, callee) &&
           finish_part(p, &o, CALLERS,
                       (shared_part){.first_call = first, .end_call = p->parsed->others.len});
}

static bool any_row(parser *p) {
    static const char what[] = "a function's numbers";
    uint32_t key;
    object o;
    if (!any_key(p, &key))
        return false;
    if (key == PC_NONE)
        return true;
    if (!begin(p, what, &o))
        return false;
    if (o.target.kind == ROW)
        return add_stat(p, PC_NONE, key, &p->parts.items[o.target.payload].stat) &&
               replay(p, key, &o);
    shared_part row = {.first_call = p->parsed->others.len + 1};
    uint32_t size;
    p->recording = o.own_slot != PC_NONE;
    if (!tuple_size(p, &o, what, &size) || !require_size(p, &o, "a function's tuple", size, 5) ||
        !any_stat(p, &row.stat.primitive_calls, &row.stat.calls, &row.stat) ||
        !add_stat(p, PC_NONE, key, &row.stat) || !any_callers(p, key))
        return false;
    p->recording = false;
    row.end_call = p->parsed->others.len;
    return finish_part(p, &o, ROW, row);
}

static bool read_dict(parser *p) {
    object dict;
    if (!PC_RESERVE(p->slots, 2 * p->parsed->keys.cap))
        return pc_fail_nomem(p->err);
    if (!begin(p, "a dict", &dict))
        return false;
    if (dict.type != PC_MARSHAL_DICT)
        return unexpected(p, &dict, "a dict");
    while (!dict_ends(p)) {
        uint32_t callee = PC_NONE;
        if (!(pc_pstats_take_fast(p->in, p->parsed, &p->slots, &callee, false) ? calls_to(p, callee)
                                                                               : any_row(p)))
            return false;
    }
    return true;
}

bool pc_parsed_dict_parse(pc_parsed_dict *parsed, pc_stream *in, pc_error *err) {
    parser p = {.in = in, .parsed = parsed, .err = err};
    bool ok = read_dict(&p);
    free(p.slots.items);
    free(p.interned.items);
    free(p.numbers.items);
    free(p.parts.items);
    return ok;
}
