#include "proto/callgrind/names.h"

#include "proto/common/text_lines.h"

#include <inttypes.h>

void pc_callgrind_names_free(pc_callgrind_names *names) {
    PC_KEYS_FREE(names->numbers);
    free(names->strings.items);
}

static bool intern(pc_dictionary *dictionary, pc_bytes name, uint32_t *string, pc_error *err) {
    *string = pc_bytes_is(name, "???") ? PC_EMPTY : pc_dictionary_string(dictionary, name);
    return *string != PC_NONE || pc_fail_nomem(err);
}

bool pc_callgrind_names_find(pc_callgrind_names *names, pc_dictionary *dictionary, pc_bytes text,
                             uint32_t *string, pc_error *err) {
    pc_bytes name = text = pc_without_blanks(text);
    uint64_t number;
    if (!pc_take_prefix(&name, "(") || !pc_take_decimal(&name, &number) ||
        !pc_take_prefix(&name, ")"))
        return intern(dictionary, text, string, err);
    uint32_t id = PC_INTERN(names->numbers, &number);
    bool is_new = id == names->strings.len;
    if (id == PC_NONE || (is_new && !PC_PUSH(names->strings, PC_EMPTY)))
        return pc_fail_nomem(err);
    if (is_new && !name.len)
        return pc_fail(err, PC_ERR_MALFORMED, "(%" PRIu64 ") has not been given a name", number);
    if (name.len && !intern(dictionary, pc_without_blanks(name), &names->strings.items[id], err))
        return false;
    *string = names->strings.items[id];
    return true;
}

/* "solve'2" is a deeper level of recursion, and "solve'main" is solve as main calls it. In Rust's
 * "&'a str" or "Cursor<'a>" the mark is part of the name. */
static pc_bytes without_context(pc_bytes name) {
    const uint8_t *mark = memchr(name.data, '\'', name.len);
    for (size_t at = mark ? (size_t)(mark - name.data) : name.len; at < name.len; at++)
        if (at && name.data[at] == '\'' && !strchr("<&( ", name.data[at - 1]))
            return pc_bytes_slice(name, 0, at);
    return name;
}

uint32_t pc_callgrind_frame(pc_builder *dump, pc_callgrind_function function, bool has_contexts) {
    pc_bytes whole = pc_dictionary_text(dump->dictionary, function.name);
    pc_bytes name = !whole.len     ? pc_bytes_of("[unknown]")
                    : has_contexts ? without_context(whole)
                                   : whole;
    uint32_t string =
        name.len == whole.len ? function.name : pc_dictionary_string(dump->dictionary, name);
    uint32_t file = function.file != PC_EMPTY ? function.file : function.object;
    return pc_builder_frame_of_ids(dump, file, 0, string);
}
