/* Three habits of real files spare most hashing: a stack starts as the one before it did, a frame
 * is followed by the same one as last time, and most nodes have one child. */
#include "proto/folded/stacks.h"

#include "merge/transform/process_names.h"
#include "proto/folded/syntax.h"

pc_folded_stacks pc_folded_stacks_of(pc_builder *dump) {
    size_t nodes = dump->dictionary->nodes.len;
    return (pc_folded_stacks){.dump = dump, .first_own = nodes > 1 ? (uint32_t)nodes : PC_ROOT};
}

void pc_folded_stacks_free(pc_folded_stacks *stacks) {
    pc_strings_free(&stacks->texts);
    free(stacks->known.items);
    pc_buffer_free(&stacks->previous);
    free(stacks->levels.items);
    pc_hash_index_free(&stacks->branches);
}

/* Texts */

bool pc_folded_is_damaged(pc_bytes text) {
    return text.len && (memchr(text.data, 0, text.len) || memchr(text.data, '\r', text.len));
}

static uint32_t frame_of(pc_folded_stacks *s, pc_bytes text) {
    if (!text.len)
        return PC_FOLDED_NO_FRAME;
    pc_folded_frame parts = pc_folded_parse_frame(text);
    if (s->has_colon_frames && !parts.file.len)
        parts = pc_folded_parse_colon_frame(text);
    return pc_builder_frame(s->dump, parts.file, parts.line, parts.name);
}

__attribute__((noinline)) static bool learn_text(pc_folded_stacks *s, pc_bytes text) {
    pc_bytes name = pc_folded_trim_frame(text);
    uint32_t frame = pc_folded_is_damaged(text) ? PC_FOLDED_DAMAGED : frame_of(s, name);
    bool is_id = !s->dump->rewriter->rules->keep_addresses &&
                 (pc_name_is_only_id(name) || (s->is_austin && pc_folded_is_austin_id(name)));
    return frame != PC_NONE && PC_PUSH(s->known, (pc_folded_text){frame, PC_NONE, is_id});
}

static inline size_t label_length(pc_bytes text) {
    return pc_bytes_starts(text, "process") ? pc_process_label_length(text) : 0;
}

/* py-spy quotes a process's command line and escapes nothing, so that may hold separators and
 * quotes. Its frame ends at the last quote that can end a frame before the next process. Without an
 * id, profconcat wrote the label, and has replaced the separators. 0 if the quote is not closed. */
static size_t process_frame_length(pc_bytes rest, size_t label) {
    bool has_id = !pc_bytes_starts(rest, "process:");
    size_t end = 0;
    for (size_t at = label; at < rest.len; at++) {
        if (rest.data[at] != '"' || (at + 1 < rest.len && rest.data[at + 1] != ';'))
            continue;
        end = at + 1;
        if (!has_id || label_length(pc_bytes_slice(rest, PC_MIN(end + 1, rest.len), rest.len)))
            break;
    }
    return end;
}

bool pc_folded_ends_in_command(pc_bytes stack, bool starts_in_command) {
    size_t label = label_length(stack);
    while (label || starts_in_command) {
        size_t end = process_frame_length(stack, label);
        if (!end)
            return true;
        stack = pc_bytes_slice(stack, PC_MIN(end + 1, stack.len), stack.len);
        label = label_length(stack);
        starts_in_command = false;
    }
    return false;
}

static inline pc_bytes first_text(pc_bytes rest) {
    size_t label = label_length(rest);
    size_t end = label ? process_frame_length(rest, label) : 0;
    return end ? pc_bytes_slice(rest, 0, end) : pc_bytes_split(&rest, ';');
}

static inline uint32_t find_text(pc_folded_stacks *s, pc_bytes text) {
    uint32_t id = pc_strings_intern(&s->texts, text);
    return id < s->known.len || (id != PC_NONE && learn_text(s, text)) ? id : PC_NONE;
}

/* The text that `rest` starts with. `caller` is the one before it, or PC_NONE. */
static inline uint32_t next_text(pc_folded_stacks *s, uint32_t caller, pc_bytes rest) {
    uint32_t id = caller == PC_NONE ? PC_NONE : s->known.items[caller].callee;
    if (id != PC_NONE) {
        pc_bytes guess = s->texts.items[id];
        if ((guess.len < rest.len ? rest.data[guess.len] == ';' : guess.len == rest.len) &&
            memcmp(guess.data, rest.data, guess.len) == 0)
            return id;
    }
    id = find_text(s, first_text(rest));
    if (caller != PC_NONE)
        s->known.items[caller].callee = id;
    return id;
}

/* Nodes. Those that this file adds are only appended, which leaves the dictionary's index unbuilt.
 */

/* The id that the node has, or else the one that it will get when it is appended. */
static inline uint32_t find_branch(pc_folded_stacks *s, pc_node node) {
    const pc_dictionary *dictionary = s->dump->dictionary;
    pc_hash_index *index = &s->branches;
    if (!pc_hash_index_ready(index, index->len) && !pc_hash_index_reserve(index, index->len + 1))
        return PC_NONE;
    uint32_t hash = pc_hash_key(&node, sizeof node);
    size_t at = hash & index->mask;
    for (; index->buckets[at].id_plus_one; at = (at + 1) & index->mask) {
        uint32_t id = index->buckets[at].id_plus_one - 1;
        if (index->buckets[at].hash == hash &&
            memcmp(&dictionary->nodes.items[id], &node, sizeof node) == 0)
            return id;
    }
    index->buckets[at] = (pc_hash_bucket){hash, (uint32_t)dictionary->nodes.len + 1};
    index->len++;
    return (uint32_t)dictionary->nodes.len;
}

static inline uint32_t find_node(pc_folded_stacks *s, uint32_t parent, uint32_t text) {
    pc_dictionary *dictionary = s->dump->dictionary;
    pc_node node = {parent, text == PC_NONE ? PC_NONE : s->known.items[text].frame};
    uint32_t next = parent + 1;
    uint32_t fresh = (uint32_t)dictionary->nodes.len;
    if (node.frame >= PC_FOLDED_NO_FRAME)
        return node.frame == PC_FOLDED_NO_FRAME ? parent : node.frame;
    if (parent == PC_ROOT && s->known.items[text].is_id)
        return PC_ROOT;
    if (next < fresh && memcmp(&dictionary->nodes.items[next], &node, sizeof node) == 0)
        return next;
    if (parent < s->first_own)
        return pc_dictionary_node(dictionary, parent, node.frame);
    uint32_t id = next < fresh ? find_branch(s, node) : fresh;
    if (id != fresh)
        return id;
    return fresh < INT32_MAX && PC_PUSH(dictionary->nodes, node) ? fresh : PC_NONE;
}

uint32_t pc_folded_find_child(pc_folded_stacks *stacks, uint32_t parent, pc_bytes text) {
    return text.len ? find_node(stacks, parent, find_text(stacks, text)) : parent;
}

/* Stacks */

static size_t common_length(pc_bytes a, pc_bytes b) {
    enum { BLOCK = 32, WORD = 8 };
    size_t len = PC_MIN(a.len, b.len);
    size_t at = 0;
    while (at + BLOCK <= len && memcmp(a.data + at, b.data + at, BLOCK) == 0)
        at += BLOCK;
    for (; at + WORD <= len; at += WORD) {
        uint64_t difference = pc_load_le64(a.data + at) ^ pc_load_le64(b.data + at);
        if (difference)
            return at + (size_t)__builtin_ctzll(difference) / 8;
    }
    while (at < len && a.data[at] == b.data[at])
        at++;
    return at;
}

/* Keeps the levels that `stack` shares with the previous one, and makes it the previous one. */
static void keep_shared_levels(pc_folded_stacks *s, pc_bytes stack) {
    size_t common = common_length(stack, pc_buffer_bytes(&s->previous));
    bool ends_frame = common == stack.len || stack.data[common] == ';';
    while (s->levels.len && s->levels.items[s->levels.len - 1].end >= common + ends_frame)
        s->levels.len--;
    s->previous.len = common;
    pc_buffer_add_bytes(&s->previous, pc_bytes_slice(stack, common, stack.len));
}

uint32_t pc_folded_find_stack(pc_folded_stacks *stacks, pc_bytes stack) {
    keep_shared_levels(stacks, stack);
    pc_folded_level at = {.node = PC_ROOT, .text = PC_NONE};
    if (stacks->levels.len)
        at = stacks->levels.items[stacks->levels.len - 1];
    for (size_t start = at.end; start < stack.len;) {
        if (stack.data[start] == ';') {
            start++;
            continue;
        }
        at.text = next_text(stacks, at.text, pc_bytes_slice(stack, start, stack.len));
        at.node = find_node(stacks, at.node, at.text);
        if (at.node >= PC_FOLDED_DAMAGED)
            return at.node;
        at.end = start + stacks->texts.items[at.text].len;
        if (!PC_PUSH(stacks->levels, at))
            return PC_NONE;
        start = at.end + 1;
    }
    return stacks->previous.failure ? PC_NONE : at.node;
}

int64_t pc_folded_last_process(const pc_folded_stacks *stacks, bool *is_child) {
    pc_value id = 0;
    for (size_t level = 0; level < stacks->levels.len; level++) {
        pc_bytes text = stacks->texts.items[stacks->levels.items[level].text];
        if (!label_length(text))
            break;
        pc_bytes_split(&text, ' ');
        if (!pc_value_parse(pc_bytes_split(&text, ':'), 1, &id) || id < 0 || id > INT32_MAX)
            return 0;
        *is_child = level > 0;
    }
    return (int64_t)id;
}
