#include "merge/store/slice.h"

#include "base/varint.h"

/* Nearly every value is a whole number of steps. A step is a nanosecond, or 1 of any other unit. */
#define STEP ((uint64_t)PC_ONE)
enum { VARINT64_MAX = 10 };

/* The order of slices in a block. */
static int compare_keys(const pc_slice_key *a, const pc_slice_key *b) {
    if (a->kind != b->kind || a->field != b->field)
        return a->kind != b->kind ? PC_ORDER(a->kind, b->kind) : PC_ORDER(a->field, b->field);
    if (a->unit != b->unit) /* the whole rank comes first */
        return PC_ORDER(a->unit + 1, b->unit + 1);
    return a->interval != b->interval ? PC_ORDER(a->interval, b->interval)
                                      : PC_ORDER(a->metric, b->metric);
}

void pc_block_writer_free(pc_block_writer *writer) {
    free(writer->cells);
    free(writer->bits);
    free(writer->words.items);
    free(writer->slices.items);
    pc_buffer_free(&writer->bodies);
    pc_buffer_free(&writer->remainders);
    pc_buffer_free(&writer->block);
    *writer = (pc_block_writer){0};
}

bool pc_block_writer_grow(pc_block_writer *writer, uint32_t id) {
    size_t old_words = writer->id_limit / 64;
    size_t words = PC_MAX((size_t)id / 64 + 1, old_words + old_words / 2);
    pc_value *cells = id == PC_NONE ? NULL : reallocarray(writer->cells, words * 64, sizeof *cells);
    writer->cells = cells ? cells : writer->cells;
    uint64_t *bits = cells ? reallocarray(writer->bits, words, sizeof *bits) : NULL;
    writer->bits = bits ? bits : writer->bits;
    if (!bits || !PC_RESERVE(writer->words, words)) {
        writer->has_failed = true;
        return false;
    }
    memset(bits + old_words, 0, (words - old_words) * sizeof *bits);
    writer->id_limit = words * 64;
    return true;
}

static int compare_ids(const void *a, const void *b) {
    return PC_ORDER(*(const uint32_t *)a, *(const uint32_t *)b);
}

/* A value's steps go first, and what is left over into a list of exceptions. */
static inline uint64_t steps_of(pc_value value, pc_value *remainder) {
    uint64_t steps = 0;
    if ((pc_uvalue)value <= INT64_MAX)
        steps = ((uint64_t)value + STEP / 2) / STEP;
    else if ((pc_uvalue)value < (pc_uvalue)INT64_MAX * STEP)
        steps = (uint64_t)(((pc_uvalue)value + STEP / 2) / STEP);
    *remainder = value - (pc_value)((pc_uvalue)steps * STEP);
    return steps;
}

#define CONTINUATION_BITS 0x8080808080808080U

/* Lengths vary at random, so most numbers are written with no branch. It may write 8 bytes. */
static inline uint8_t *put_steps(uint8_t *at, uint64_t steps) {
    if (steps < 1ULL << 56) {
        unsigned more = (unsigned)(63 - __builtin_clzll(steps | 1)) / 7;
        uint64_t n = (steps & 0xFFFFFFFU) | (steps << 4 & 0x0FFFFFFF00000000U);
        n = (n & 0x00003FFF00003FFFU) | (n << 2 & 0x3FFF00003FFF0000U);
        n = (n & 0x007F007F007F007FU) | (n << 1 & 0x7F007F007F007F00U);
        n = htole64(n | (CONTINUATION_BITS & ((1ULL << 8 * more) - 1)));
        memcpy(at, &n, sizeof n);
        return at + more + 1;
    }
    for (; steps >= 0x80; steps >>= 7)
        *at++ = (uint8_t)(steps | 0x80);
    *at++ = (uint8_t)steps;
    return at;
}

/* As a bitmap if that is smaller than a byte for each id, and else as the gaps between them. */
static void put_ids(pc_block_writer *writer, size_t count) {
    pc_buffer *out = &writer->bodies;
    const pc_ids *words = &writer->words;
    size_t first = words->items[0];
    size_t span = words->items[words->len - 1] - first + 1;
    pc_varint_put(out, count);
    if (span * 8 < count) {
        pc_varint_put(out, span);
        pc_varint_put(out, first);
        for (size_t i = 0; i < span; i++)
            pc_buffer_add(out, &(uint64_t){htole64(writer->bits[first + i])}, 8);
        return;
    }
    pc_varint_put(out, 0);
    uint32_t next = 0;
    for (size_t i = 0; i < words->len; i++) {
        for (uint64_t rest = writer->bits[words->items[i]]; rest; rest &= rest - 1) {
            uint32_t id = words->items[i] * 64 + (uint32_t)__builtin_ctzll(rest);
            pc_varint_put(out, id - next);
            next = id + 1;
        }
    }
}

static void put_values(pc_block_writer *writer, size_t count) {
    uint8_t *start = pc_buffer_room(&writer->bodies, count * VARINT64_MAX);
    if (!start)
        return;
    uint8_t *at = start;
    size_t exact = 0; /* how many values since the last exception */
    writer->remainders.len = 0;
    for (size_t i = 0; i < writer->words.len; i++) {
        const pc_value *cells = writer->cells + (size_t)writer->words.items[i] * 64;
        for (uint64_t rest = writer->bits[writer->words.items[i]]; rest; rest &= rest - 1) {
            pc_value remainder;
            at = put_steps(at, steps_of(cells[__builtin_ctzll(rest)], &remainder));
            exact++;
            if (remainder) {
                pc_varint_put(&writer->remainders, exact - 1);
                pc_varint_put_signed(&writer->remainders, remainder);
                exact = 0;
            }
        }
    }
    writer->bodies.len += (size_t)(at - start);
    pc_buffer_add_bytes(&writer->bodies, pc_buffer_bytes(&writer->remainders));
}

/* If many words are in use, a look at all of them is faster than a sort. */
static void sort_words(pc_block_writer *writer) {
    pc_ids *words = &writer->words;
    size_t count = words->len;
    if (writer->id_limit / 64 > 32 * count) {
        PC_SORT(*words, compare_ids);
        return;
    }
    words->len = 0;
    for (uint32_t word = 0; words->len < count; word++) {
        words->items[words->len] = word;
        words->len += writer->bits[word] != 0;
    }
}

void pc_block_end_slice(pc_block_writer *writer, pc_slice_key key) {
    if (!writer->words.len)
        return;
    sort_words(writer);
    size_t count = 0;
    for (size_t i = 0; i < writer->words.len; i++)
        count += (size_t)__builtin_popcountll(writer->bits[writer->words.items[i]]);
    size_t start = writer->bodies.len;
    put_ids(writer, count);
    put_values(writer, count);
    while (writer->words.len)
        writer->bits[writer->words.items[--writer->words.len]] = 0;
    if (!PC_PUSH(writer->slices, (pc_written_slice){key, start, writer->bodies.len}))
        writer->has_failed = true;
}

static int compare_slices(const void *left, const void *right) {
    const pc_written_slice *a = left;
    const pc_written_slice *b = right;
    int order = compare_keys(&a->key, &b->key);
    return order ? order : PC_ORDER(a->start, b->start);
}

static bool are_in_order(const pc_block_writer *writer) {
    for (size_t i = 1; i < writer->slices.len; i++)
        if (compare_slices(&writer->slices.items[i - 1], &writer->slices.items[i]) > 0)
            return false;
    return true;
}

bool pc_block_finish(pc_block_writer *writer, int64_t first_interval, pc_bytes *block,
                     pc_error *err) {
    pc_buffer *out = &writer->block;
    out->len = 0;
    if (!are_in_order(writer))
        PC_SORT(writer->slices, compare_slices);
    for (size_t i = 0; i < writer->slices.len && !writer->bodies.failure; i++) {
        pc_written_slice slice = writer->slices.items[i];
        bool is_timed = slice.key.interval != PC_WHOLE_RUN;
        pc_varint_put(out, slice.key.kind * PC_FIELDS + slice.key.field);
        pc_varint_put(out, slice.key.unit + 1);
        pc_varint_put(out, is_timed ? (uint64_t)(slice.key.interval - first_interval) + 1 : 0);
        pc_varint_put(out, slice.key.metric);
        pc_varint_put(out, slice.end - slice.start);
        pc_buffer_add(out, writer->bodies.data + slice.start, slice.end - slice.start);
    }
    writer->slices.len = writer->bodies.len = 0;
    if (writer->has_failed || writer->bodies.failure || writer->remainders.failure ||
        out->failure) {
        pc_block_writer_free(writer); /* so that the next block starts afresh */
        return pc_fail_nomem(err);
    }
    *block = pc_buffer_bytes(out);
    return true;
}

static inline bool take_below(pc_bytes *in, uint64_t limit, uint64_t *number) {
    if (in->len && in->data[0] < 0x80) {
        *number = *in->data++;
        in->len--;
        return *number < limit;
    }
    pc_uint128 wide;
    bool ok = pc_varint_take(in, &wide) && wide < limit;
    *number = (uint64_t)wide;
    return ok;
}

bool pc_block_take_slice(pc_bytes *block, int64_t first_interval, pc_slice_key *key,
                         pc_bytes *body) {
    uint64_t type = 0;
    uint64_t unit = 0;
    uint64_t interval = 0;
    uint64_t metric = 0;
    uint64_t len = 0;
    if (!take_below(block, (uint64_t)PC_ID_KINDS * PC_FIELDS, &type) ||
        !take_below(block, PC_NONE, &unit) || !take_below(block, PC_INTERVALS_MAX + 1, &interval) ||
        !take_below(block, PC_NONE, &metric) || !take_below(block, SIZE_MAX, &len) ||
        len > block->len)
        return false;
    *key = (pc_slice_key){type / PC_FIELDS, type % PC_FIELDS, (uint32_t)metric, (uint32_t)unit - 1,
                          interval ? first_interval + (int64_t)interval - 1 : PC_WHOLE_RUN};
    *body = pc_bytes_slice(*block, 0, len);
    *block = pc_bytes_slice(*block, len, block->len);
    return true;
}

static bool take_ids(pc_bytes *in, pc_slice *slice) {
    uint64_t span;
    uint64_t next = 0;
    if (!take_below(in, PC_NONE / 64, &span))
        return false;
    for (size_t i = 0; !span && i < slice->len; i++) {
        uint64_t gap;
        if (!take_below(in, PC_NONE - next, &gap))
            return false;
        slice->ids[i] = (uint32_t)(next + gap);
        next += gap + 1;
    }
    if (!span)
        return true;
    if (!take_below(in, PC_NONE / 64 - span, &next) || span * 8 > in->len)
        return false;
    size_t len = 0;
    for (size_t i = 0; i < span; i++) {
        uint64_t rest = pc_load_le64(in->data + i * 8);
        if (len + (size_t)__builtin_popcountll(rest) > slice->len)
            return false;
        for (; rest; rest &= rest - 1)
            slice->ids[len++] = (uint32_t)((next + i) * 64 + (unsigned)__builtin_ctzll(rest));
    }
    *in = pc_bytes_slice(*in, span * 8, in->len);
    return len == slice->len;
}

/* The counterpart of put_steps. False if the number is longer, or too near the end. */
static inline bool take_short(pc_bytes *in, uint64_t *number) {
    uint64_t n = in->len >= 8 ? pc_load_le64(in->data) : UINT64_MAX;
    uint64_t ends = ~n & CONTINUATION_BITS;
    if (!ends)
        return false;
    n &= ends ^ (ends - 1);
    n = (n & 0x007F007F007F007FU) | (n >> 1 & 0x3F803F803F803F80U);
    n = (n & 0x00003FFF00003FFFU) | (n >> 2 & 0x0FFFC0000FFFC000U);
    *number = (n & 0xFFFFFFFU) | (n >> 4 & 0x00FFFFFFF0000000U);
    size_t len = (size_t)__builtin_ctzll(ends) / 8 + 1;
    *in = (pc_bytes){in->data + len, in->len - len};
    return true;
}

static inline bool take_remainder(pc_bytes *in, pc_value *remainder) {
    uint64_t number;
    pc_uint128 wide;
    if (take_short(in, &number))
        wide = number;
    else if (!pc_varint_take(in, &wide))
        return false;
    *remainder = pc_varint_signed(wide);
    return true;
}

static bool take_values(pc_bytes in, pc_slice *slice) {
    pc_value *values = slice->values;
    size_t len = slice->len;
    for (size_t i = 0; i < len; i++) {
        uint64_t steps;
        if (!take_short(&in, &steps) && !take_below(&in, UINT64_MAX, &steps))
            return false;
        values[i] = (pc_value)((pc_uvalue)steps * STEP);
    }
    for (size_t next = 0; in.len; next++) {
        uint64_t gap;
        pc_value remainder;
        if (!take_below(&in, len - next, &gap) || !take_remainder(&in, &remainder))
            return false;
        next += gap;
        values[next] += remainder;
    }
    return true;
}

bool pc_slice_decode(pc_bytes body, pc_slice_memory *memory, pc_slice *slice, pc_error *err) {
    uint64_t len;
    if (!take_below(&body, body.len, &len))
        return pc_fail_damaged_block(err);
    if (!PC_RESERVE(memory->ids, len) || !PC_RESERVE(memory->values, len))
        return pc_fail_nomem(err);
    *slice = (pc_slice){slice->key, len, memory->ids.items, memory->values.items};
    return (take_ids(&body, slice) && take_values(body, slice)) || pc_fail_damaged_block(err);
}

bool pc_fail_damaged_block(pc_error *err) {
    return pc_fail(err, PC_ERR_MALFORMED, "a rank's own values are damaged");
}
