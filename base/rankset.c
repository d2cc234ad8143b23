#include "base/rankset.h"

#include "base/lower_bound.h"

#include <inttypes.h>

enum { DESCRIBED_RANGES = 200 };

void pc_rankset_free(pc_rankset *set) {
    free(set->items);
    *set = (pc_rankset){0};
}

/* Adds a range that starts no earlier than the set's last range. */
static bool append(pc_rankset *set, pc_range range) {
    pc_range *last = set->len ? &set->items[set->len - 1] : NULL;
    if (!last || range.first > last->last + 1)
        return PC_PUSH(*set, range);
    last->last = PC_MAX(last->last, range.last);
    return true;
}

/* The index of the first range that ends at or after `rank`. */
static size_t locate(const pc_rankset *set, uint32_t rank) {
    return PC_LOWER_BOUND(set->len, i, set->items[i].last < rank);
}

/* In place, so that adding ranks one by one in any order stays cheap. */
static bool insert(pc_rankset *set, pc_range range) {
    size_t first = locate(set, range.first ? range.first - 1 : 0);
    size_t end = first;
    for (; end < set->len && set->items[end].first <= range.last + 1; end++)
        range = (pc_range){PC_MIN(range.first, set->items[end].first),
                           PC_MAX(range.last, set->items[end].last)};
    if (!PC_RESERVE(*set, set->len + 1))
        return false;
    if (end != first + 1)
        memmove(set->items + first + 1, set->items + end, (set->len - end) * sizeof range);
    set->items[first] = range;
    set->len = set->len + 1 - (end - first);
    return true;
}

bool pc_rankset_unite(pc_rankset *set, const pc_rankset *other) {
    if (!other->len)
        return true;
    bool follows = !set->len || other->items[0].first >= set->items[set->len - 1].first;
    if (!follows && other->len == 1)
        return insert(set, other->items[0]);
    if (!set->len && !PC_RESERVE(*set, other->len))
        return false;
    pc_rankset old = {0};
    if (!follows) {
        pc_rankset fresh = {0};
        if (!PC_RESERVE(fresh, set->len + other->len))
            return false;
        old = *set;
        *set = fresh;
    }
    bool ok = true;
    for (size_t i = 0, j = 0; ok && (i < old.len || j < other->len);) {
        bool old_first =
            j == other->len || (i < old.len && old.items[i].first < other->items[j].first);
        ok = append(set, old_first ? old.items[i++] : other->items[j++]);
    }
    free(old.items);
    return ok;
}

bool pc_rankset_add_range(pc_rankset *set, uint32_t first, uint32_t last) {
    pc_range range = {first, last};
    return pc_rankset_unite(set, &(pc_rankset){&range, 1, 1});
}

bool pc_rankset_add(pc_rankset *set, uint32_t rank) {
    return pc_rankset_add_range(set, rank, rank);
}

bool pc_rankset_has(const pc_rankset *set, uint32_t rank) {
    size_t at = locate(set, rank);
    return at < set->len && set->items[at].first <= rank;
}

/* Finds the first run of ranks in `within` that `other` lacks. */
static bool first_gap(pc_range within, const pc_rankset *other, pc_range *gap) {
    size_t at = locate(other, within.first);
    if (at < other->len && other->items[at].first <= within.first)
        within.first = other->items[at++].last + 1;
    if (at < other->len)
        within.last = PC_MIN(within.last, other->items[at].first - 1);
    *gap = within;
    return within.first <= within.last;
}

bool pc_rankset_difference(pc_rankset *out, const pc_rankset *set, const pc_rankset *other) {
    for (size_t i = 0; i < set->len; i++)
        for (pc_range left = set->items[i], gap; first_gap(left, other, &gap);
             left.first = gap.last + 1)
            if (!pc_rankset_add_range(out, gap.first, gap.last))
                return false;
    return true;
}

uint32_t pc_rankset_first_outside(const pc_rankset *set, const pc_rankset *other) {
    pc_range gap;
    for (size_t i = 0; i < set->len; i++)
        if (first_gap(set->items[i], other, &gap))
            return gap.first;
    return PC_NONE;
}

size_t pc_rankset_size(const pc_rankset *set) {
    size_t size = 0;
    for (size_t i = 0; i < set->len; i++)
        size += (size_t)set->items[i].last - set->items[i].first + 1;
    return size;
}

size_t pc_rankset_overlap(const pc_rankset *a, const pc_rankset *b) {
    size_t size = pc_rankset_size(a);
    for (size_t i = 0; i < a->len; i++)
        for (pc_range left = a->items[i], gap; first_gap(left, b, &gap); left.first = gap.last + 1)
            size -= (size_t)gap.last - gap.first + 1;
    return size;
}

uint32_t pc_rankset_end(const pc_rankset *set) {
    return set->len ? set->items[set->len - 1].last + 1 : 0;
}

static bool parse_rank(pc_bytes text, uint32_t *rank) {
    while (pc_bytes_starts(text, " "))
        text = pc_bytes_slice(text, 1, text.len);
    while (pc_bytes_ends(text, " "))
        text.len--;
    uint64_t value = 0;
    for (size_t i = 0; i < text.len; i++) {
        value = value * 10 + (uint8_t)(text.data[i] - '0');
        if (!pc_is_digit(text.data[i]) || value > PC_RANK_MAX)
            return false;
    }
    *rank = (uint32_t)value;
    return text.len > 0;
}

static bool parse_range(pc_bytes text, pc_range *range) {
    pc_bytes rest = text;
    pc_bytes first = pc_bytes_split(&rest, '-');
    return parse_rank(first, &range->first) &&
           parse_rank(first.len == text.len ? first : rest, &range->last) &&
           range->first <= range->last;
}

static int compare_ranges(const void *a, const void *b) {
    return PC_ORDER(((const pc_range *)a)->first, ((const pc_range *)b)->first);
}

bool pc_rankset_parse(pc_rankset *set, pc_bytes text, pc_error *err) {
    pc_rankset ranges = {0};
    bool ok = true;
    while (ok && text.len) {
        pc_bytes part = pc_bytes_split(&text, ',');
        pc_range range;
        if (!parse_range(part, &range))
            ok = pc_fail(err, PC_ERR_MALFORMED, "'%.*s' is not a rank or a range such as 0-3",
                         (int)PC_MIN(part.len, 40), (const char *)part.data);
        else
            ok = PC_PUSH(ranges, range) || pc_fail_nomem(err);
    }
    PC_SORT(ranges, compare_ranges);
    if (ok && !pc_rankset_unite(set, &ranges))
        ok = pc_fail_nomem(err);
    free(ranges.items);
    return ok;
}

void pc_rankset_format(const pc_rankset *set, pc_buffer *out) {
    for (size_t i = 0; i < set->len; i++) {
        if (i)
            pc_buffer_add_byte(out, ',');
        pc_buffer_add_number(out, set->items[i].first);
        if (set->items[i].last > set->items[i].first) {
            pc_buffer_add_byte(out, '-');
            pc_buffer_add_number(out, set->items[i].last);
        }
    }
}

void pc_rankset_describe(const pc_rankset *set, pc_buffer *out) {
    size_t size = pc_rankset_size(set);
    pc_buffer_add_text(out, size == 1 ? "rank " : "ranks ");
    pc_rankset shown = pc_rankset_head(set, DESCRIBED_RANGES);
    pc_rankset_format(&shown, out);
    if (set->len > DESCRIBED_RANGES)
        pc_buffer_printf(out, ",... (%zu in all)", size);
}
