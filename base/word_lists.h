/* Looks names up in lists of words, for the rules that know functions and files by name. */
#pragma once

#include "base/bytes.h"

#include <strings.h>

/* `words` are separated by spaces. A final * stands for any ending. */
static inline bool pc_is_among(pc_bytes text, const char *words, bool any_case) {
    for (pc_bytes rest = pc_bytes_of(words); text.len && rest.len;) {
        pc_bytes word = pc_bytes_split(&rest, ' ');
        bool is_prefix = word.data[word.len - 1] == '*';
        word.len -= is_prefix;
        if ((is_prefix ? text.len >= word.len : text.len == word.len) &&
            (any_case ? strncasecmp : strncmp)((const char *)text.data, (const char *)word.data,
                                               word.len) == 0)
            return true;
    }
    return false;
}

/* What follows the last separator, or all of `text`. */
static inline pc_bytes pc_after_last(pc_bytes text, uint8_t separator) {
    const uint8_t *last = text.len ? memrchr(text.data, separator, text.len) : NULL;
    return last ? pc_bytes_slice(text, (size_t)(last - text.data) + 1, text.len) : text;
}
