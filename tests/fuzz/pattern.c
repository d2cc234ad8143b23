/* A pattern, a line end, and a file's name. */
#include "base/arena.h"
#include "base/env/path_pattern.h"
#include "base/text.h"
#include "tests/fuzz/fuzz.h"

#include <fnmatch.h>
#include <limits.h>

/* Where the two dialects agree, the C library is the oracle. */
static void compare_with_shell(const char *pattern, const char *name, bool matches) {
    if (!strpbrk(pattern, "%[\\") && pc_text_is_ascii(pc_bytes_of(name)))
        REQUIRE(matches == (fnmatch(pattern, name, FNM_PERIOD) == 0));
}

/* An output's pattern finds the file that it named. */
static void fill_and_match(const char *pattern, uint32_t rank) {
    pc_buffer name = {0};
    pc_captures captures = PC_NO_CAPTURES;
    if (pc_pattern_fill_for(pattern, rank, "7.0", &name, &(pc_error){0}) &&
        !strpbrk(pattern, "*?[\\hj") && name.len <= NAME_MAX)
        REQUIRE(pc_pattern_match(pc_bytes_of(pattern), pc_buffer_bytes(&name), &captures));
    pc_buffer_free(&name);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    pc_bytes name = {data, size};
    pc_bytes pattern = pc_bytes_split(&name, '\n');
    /* Each field that stands twice raises the power of the name's length in the time. */
    if (memchr(data, 0, size) || name.len > (pc_bytes_find(pattern, "%") ? 24 : NAME_MAX))
        return 0;
    pattern = fuzz_copy(pattern);
    pc_captures captures = PC_NO_CAPTURES;
    bool matches = pc_pattern_match(pattern, name, &captures);
    REQUIRE(pc_pattern_is_pattern(pattern) || matches == pc_bytes_equal(pattern, name));
    REQUIRE(pc_pattern_has_rank(pattern) || captures.rank == PC_NONE || memchr(data, '\\', size));
    pc_arena arena = {0};
    const char *text = pc_arena_copy(&arena, pattern);
    compare_with_shell(text, pc_arena_copy(&arena, name), matches);
    fill_and_match(text, (uint32_t)name.len);
    pc_arena_free(&arena);
    free((void *)pattern.data);
    return 0;
}
