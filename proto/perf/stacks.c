#include "proto/perf/stacks.h"

#include "base/word_lists.h"
#include "proto/common/text_lines.h"
#include "proto/perf/syntax.h"

void pc_perf_stacks_free(pc_perf_stacks *stacks) {
    free(stacks->frames.items);
    pc_strings_free(&stacks->texts);
    free(stacks->sites.items);
    free(stacks->inlined.items);
    free(stacks->path.items);
    pc_buffer_free(&stacks->scratch);
}

void pc_perf_stacks_begin(pc_perf_stacks *stacks) {
    stacks->frames.len = stacks->inlined.len = 0;
}

/* A JIT lists its symbols in a file that is named after the process. */
static bool is_symbol_map(pc_bytes library) {
    pc_bytes name = pc_after_last(library, '/');
    uint64_t process;
    return pc_take_prefix(&name, "perf-") && pc_take_decimal(&name, &process) &&
           pc_bytes_is(name, ".map");
}

/* An address with no symbol is named by its library, as the flame graph tools do. */
static uint32_t nameless_frame(pc_perf_stacks *stacks, pc_bytes library) {
    pc_buffer *name = &stacks->scratch;
    name->len = 0;
    pc_buffer_add_byte(name, '[');
    pc_buffer_add_bytes(name, library.len ? pc_after_last(library, '/') : pc_bytes_of("unknown"));
    pc_buffer_add_byte(name, ']');
    return name->failure ? PC_NONE
                         : pc_builder_frame(stacks->dump, library, 0, pc_buffer_bytes(name));
}

static bool learn_site(pc_perf_stacks *stacks, pc_bytes text) {
    pc_builder *dump = stacks->dump;
    pc_perf_place place = pc_perf_parse_place(text);
    if (!dump->rewriter->rules->keep_addresses && is_symbol_map(place.library))
        place.library = pc_bytes_of("perf.map");
    pc_perf_site site = {.symbol = pc_dictionary_string(dump->dictionary, place.symbol),
                         .library = pc_dictionary_string(dump->dictionary, place.library)};
    if (site.symbol == PC_NONE || site.library == PC_NONE)
        return false;
    site.frame = place.symbol.len ? pc_builder_frame_of_ids(dump, site.library, 0, site.symbol)
                                  : nameless_frame(stacks, place.library);
    return site.frame != PC_NONE && PC_PUSH(stacks->sites, site);
}

/* Inlined frames come just before the function that they are in, and have its address. */
static bool give_library(pc_perf_stacks *stacks, uint32_t library) {
    uint32_t *frames = stacks->frames.items + stacks->frames.len - stacks->inlined.len;
    for (size_t i = 0; i < stacks->inlined.len; i++) {
        frames[i] = pc_builder_frame_of_ids(stacks->dump, library, 0, stacks->inlined.items[i]);
        if (frames[i] == PC_NONE)
            return false;
    }
    return true;
}

bool pc_perf_stacks_push(pc_perf_stacks *stacks, uint64_t address, pc_bytes place) {
    uint32_t id = pc_strings_intern(&stacks->texts, place);
    if (id == PC_NONE || (id == stacks->sites.len && !learn_site(stacks, place)))
        return false;
    pc_perf_site site = stacks->sites.items[id];
    if (address != stacks->address)
        stacks->inlined.len = 0;
    stacks->address = address;
    if (site.library == PC_EMPTY && site.symbol != PC_EMPTY)
        return PC_PUSH(stacks->inlined, site.symbol) && PC_PUSH(stacks->frames, site.frame);
    if (stacks->inlined.len && !give_library(stacks, site.library))
        return false;
    stacks->inlined.len = 0;
    return PC_PUSH(stacks->frames, site.frame);
}

uint32_t pc_perf_stacks_node(pc_perf_stacks *stacks, uint32_t root) {
    pc_dictionary *dictionary = stacks->dump->dictionary;
    size_t depth = stacks->frames.len;
    if (!PC_EXTEND(stacks->path, depth))
        return PC_NONE;
    uint32_t node = root;
    for (size_t level = 0; level < depth && node != PC_NONE; level++) {
        uint32_t frame = stacks->frames.items[depth - 1 - level];
        uint32_t *known = &stacks->path.items[level];
        pc_node key = dictionary->nodes.items[*known];
        node = key.parent == node && key.frame == frame
                   ? *known
                   : pc_dictionary_node(dictionary, node, frame);
        *known = node;
    }
    return node;
}
