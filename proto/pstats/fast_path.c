/* Everything here works on a copy of the position, which is stored back only after a whole record
 * of the usual form; otherwise parse.c reads that record again. */
#include "proto/pstats/fast_path.h"

#include "proto/pstats/pstats.h"

enum {
    REF_SIZE = 5,
    FLOAT_SIZE = 9,
    NUMBERS_SIZE = 2 * REF_SIZE + 2 * FLOAT_SIZE,
    /* The bounds of a usual record, which is a key and its numbers. */
    RECORD_MIN = 35,
    RECORD_MAX = 600,
    STRETCH = 8192,
};

typedef struct {
    const uint8_t *at;
    slot *slots;
    size_t len;
} cursor;

#define INLINE __attribute__((always_inline)) static inline
#define USUALLY(condition) __builtin_expect(!!(condition), 1)

INLINE bool fast_reference(cursor *c, slot_kind kind, uint32_t *payload) {
    uint32_t index = pc_load_le32(c->at + 1);
    if (!USUALLY(index < c->len && c->slots[index].kind == kind))
        return false;
    *payload = c->slots[index].payload;
    c->at += REF_SIZE;
    return true;
}

/* One that is not negative. */
INLINE bool fast_int(cursor *c, uint32_t *value) {
    uint8_t type = c->at[0];
    if (USUALLY(type == PC_MARSHAL_REF))
        return fast_reference(c, SMALL_INT, value) && *value <= INT32_MAX;
    *value = pc_load_le32(c->at + 1);
    c->slots[c->len] = (slot){SMALL_INT, *value};
    c->len += type >> 7;
    c->at += REF_SIZE;
    return (type & ~PC_MARSHAL_FLAG) == PC_MARSHAL_INT && *value <= INT32_MAX;
}

INLINE bool fast_time(cursor *c, uint64_t *value) {
    uint64_t bits = pc_load_le64(c->at + 1);
    *value = pc_value_from_short_time(bits);
    c->at += FLOAT_SIZE;
    return c->at[-FLOAT_SIZE] == PC_MARSHAL_FLOAT && bits < PC_SHORT_TIME_BITS;
}

/* The start of an unflagged tuple. */
INLINE bool fast_tuple(cursor *c, uint8_t size) {
    c->at += 2;
    return USUALLY(c->at[-2] == PC_MARSHAL_SMALL_TUPLE && c->at[-1] == size);
}

/* Without recursion, the two counts are one object. */
INLINE bool fast_counts(cursor *c, uint32_t *first, uint32_t *second) {
    uint64_t difference = (pc_load_le64(c->at) ^ pc_load_le64(c->at + REF_SIZE))
                          << (64 - 8 * REF_SIZE);
    if (!USUALLY(c->at[0] == PC_MARSHAL_REF && !difference))
        return fast_int(c, first) && fast_int(c, second);
    if (!fast_int(c, first))
        return false;
    *second = *first;
    c->at += REF_SIZE;
    return true;
}

INLINE bool fast_numbers(cursor *c, uint32_t *first_count, uint32_t *second_count,
                         pc_small_stat *stat) {
    return USUALLY(fast_counts(c, first_count, second_count) && fast_time(c, &stat->self) &&
                   fast_time(c, &stat->cumulative));
}

INLINE bool fast_string(pc_parsed_dict *dict, cursor *c, uint32_t *string) {
    enum { MOST_NAMES = 32 }; /* copying a fixed size needs no call and no branch */
    uint8_t type = c->at[0];
    if (type == PC_MARSHAL_REF)
        return fast_reference(c, STRING, string);
    if ((type | 0x20 | PC_MARSHAL_FLAG) != (PC_MARSHAL_SHORT_ASCII | PC_MARSHAL_FLAG)) /* z or Z */
        return false;
    size_t len = c->at[1];
    memcpy(dict->text.data + dict->text.len, c->at + 2, MOST_NAMES);
    for (size_t copied = MOST_NAMES; copied < len; copied += MOST_NAMES)
        memcpy(dict->text.data + dict->text.len + copied, c->at + 2 + copied, MOST_NAMES);
    dict->text.len += len;
    *string = (uint32_t)dict->strings.len;
    dict->strings.items[dict->strings.len++].len = len;
    c->slots[c->len] = (slot){STRING, *string};
    c->len += type >> 7;
    c->at += 2 + len;
    return true;
}

INLINE bool fast_key(pc_parsed_dict *dict, cursor *c, uint32_t *key) {
    uint8_t type = c->at[0];
    if (type == PC_MARSHAL_REF)
        return fast_reference(c, KEY, key);
    if (!USUALLY((type & ~PC_MARSHAL_FLAG) == PC_MARSHAL_SMALL_TUPLE && c->at[1] == 3))
        return false;
    *key = (uint32_t)dict->keys.len;
    c->slots[c->len] = (slot){KEY, *key};
    c->len += type >> 7;
    c->at += 2;
    pc_frame *frame = &dict->keys.items[*key];
    uint32_t line = 0;
    if (!USUALLY(fast_string(dict, c, &frame->file) && fast_int(c, &line) &&
                 fast_string(dict, c, &frame->name)))
        return false;
    frame->line = line;
    dict->keys.len++;
    return true;
}

INLINE bool fast_call(pc_parsed_dict *dict, cursor *c, uint32_t callee) {
    pc_small_stat *stat = &dict->edges.items[dict->edges.len];
    if (!fast_key(dict, c, &stat->caller) || !fast_tuple(c, 4) ||
        !fast_numbers(c, &stat->calls, &stat->primitive_calls, stat))
        return false;
    stat->id = callee;
    dict->edges.len++;
    return true;
}

/* The first call of the row just taken. Most functions have one caller, whose numbers then repeat
 * the row's and need no decoding, unless they are flagged and so take slots. */
INLINE bool fast_first_call(pc_parsed_dict *dict, cursor *c) {
    const uint8_t *row_numbers = c->at - 1 - NUMBERS_SIZE;
    const pc_small_stat *row = &dict->rows.items[dict->rows.len - 1];
    pc_small_stat *stat = &dict->edges.items[dict->edges.len];
    if (!fast_key(dict, c, &stat->caller) || !fast_tuple(c, 4))
        return false;
    if (memcmp(c->at, row_numbers, NUMBERS_SIZE) == 0 &&
        !((c->at[0] | c->at[REF_SIZE]) & PC_MARSHAL_FLAG)) {
        stat->calls = row->primitive_calls;
        stat->primitive_calls = row->calls;
        stat->self = row->self;
        stat->cumulative = row->cumulative;
        c->at += NUMBERS_SIZE;
    } else if (!fast_numbers(c, &stat->calls, &stat->primitive_calls, stat)) {
        return false;
    }
    stat->id = row->id;
    dict->edges.len++;
    return true;
}

/* Up to the start of its callers. */
INLINE bool fast_row(pc_parsed_dict *dict, cursor *c, uint32_t *key) {
    pc_small_stat *stat = &dict->rows.items[dict->rows.len];
    if (!fast_key(dict, c, &stat->id) || !fast_tuple(c, 5) ||
        !fast_numbers(c, &stat->primitive_calls, &stat->calls, stat) ||
        !USUALLY(*c->at++ == PC_MARSHAL_DICT))
        return false;
    *key = stat->id;
    dict->rows.len++;
    return true;
}

/* No item is shorter than two bytes, so this is room for all that one stretch can hold. */
static bool make_room(pc_parsed_dict *dict, slot_list *slots) {
    enum { ITEMS = STRETCH / 2 + RECORD_MAX, RECORDS = STRETCH / RECORD_MIN + 2 };
    return PC_RESERVE(*slots, slots->len + ITEMS) &&
           PC_RESERVE(dict->strings, dict->strings.len + 2 * (size_t)RECORDS) &&
           PC_RESERVE(dict->keys, dict->keys.len + RECORDS) &&
           PC_RESERVE(dict->rows, dict->rows.len + RECORDS) &&
           PC_RESERVE(dict->edges, dict->edges.len + RECORDS) &&
           pc_buffer_room(&dict->text, STRETCH + RECORD_MAX);
}

bool pc_pstats_take_fast(pc_stream *in, pc_parsed_dict *into, slot_list *slots, uint32_t *callee,
                         bool one_row) {
    if (!pc_stream_fill(in, RECORD_MAX + 1) || !make_room(into, slots))
        return false;
    pc_parsed_dict dict = *into; /* a copy, whose lengths can live in registers */
    const uint8_t *start = in->at;
    const uint8_t *stop = start + PC_MIN(pc_stream_available(in) - RECORD_MAX, STRETCH);
    cursor c = {start, slots->items, slots->len};
    cursor done = c;
    uint32_t row = *callee;
    for (; c.at < stop; done = c) {
        if (row == PC_NONE) {
            if (one_row || !fast_row(&dict, &c, &row))
                break;
            done = c;
            if (c.at >= stop || (*c.at != PC_MARSHAL_DICT_END && !fast_first_call(&dict, &c)))
                break;
        } else if (!fast_call(&dict, &c, row)) {
            break;
        }
        if (*c.at == PC_MARSHAL_DICT_END) {
            c.at++;
            row = PC_NONE;
        }
    }
    *callee = row;
    *into = dict;
    in->at = done.at;
    slots->len = done.len;
    return done.at > start;
}
