#include "base/sort.h"

#include "base/bytes.h"

bool pc_sort_by_key(pc_ids *ids, const uint32_t *key_of, size_t key_limit) {
    uint32_t *next = PC_NEW_ARRAY(uint32_t, key_limit);
    uint32_t *sorted = PC_NEW_ARRAY(uint32_t, ids->len);
    if (!next || !sorted) {
        free(next);
        free(sorted);
        return false;
    }
    for (size_t i = 0; i < ids->len; i++)
        next[key_of[ids->items[i]] + 1]++;
    for (size_t key = 1; key < key_limit; key++)
        next[key] += next[key - 1];
    for (size_t i = 0; i < ids->len; i++)
        sorted[next[key_of[ids->items[i]]]++] = ids->items[i];
    free(next);
    free(ids->items);
    *ids = (pc_ids){sorted, ids->len, ids->len};
    return true;
}

/* Takes a run of digits, less its leading zeros. */
static pc_bytes take_number(const char **text) {
    while (**text == '0')
        ++*text;
    pc_bytes digits = {(const uint8_t *)*text, 0};
    for (; pc_is_digit(**text); ++*text)
        digits.len++;
    return digits;
}

int pc_natural_compare(const char *a, const char *b) {
    const char *left = a;
    const char *right = b;
    while (*left || *right) {
        if (pc_is_digit(*left) && pc_is_digit(*right)) {
            pc_bytes x = take_number(&left);
            pc_bytes y = take_number(&right);
            int order = x.len == y.len ? pc_bytes_compare(x, y) : PC_ORDER(x.len, y.len);
            if (order)
                return order;
        } else if (*left != *right) {
            return PC_ORDER((uint8_t)*left, (uint8_t)*right);
        } else {
            left++;
            right++;
        }
    }
    return strcmp(a, b); /* they differ in leading zeros at most */
}
