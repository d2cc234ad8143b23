/* Patterns in paths: * ? [...] as in the shell, %d or %04d for a rank, %h for a host, %j for a job
 * id, %% for a percent sign. A backslash takes the next character as it is. */
#pragma once

#include "base/buffer.h"

/* What the % fields matched. A field that stands twice must match the same both times. */
typedef struct {
    uint32_t rank;      /* or PC_NONE */
    pc_bytes host, job; /* borrowed from the names; empty if not matched */
} pc_captures;

#define PC_NO_CAPTURES ((pc_captures){.rank = PC_NONE})

/* Whether it must be escaped to stand for itself. */
static inline bool pc_pattern_is_special(char c) {
    return c && strchr("%*?[\\", c);
}

/* Whether `text` has anything to expand. */
bool pc_pattern_is_pattern(pc_bytes text);
bool pc_pattern_has_rank(pc_bytes text);
/* Matches one file name against one part of a path, and on success adds to `captures`. */
bool pc_pattern_match(pc_bytes pattern, pc_bytes name, pc_captures *captures);
/* Fills in the % fields of an output's name: `rank`, this host, and the current job. */
bool pc_pattern_fill(const char *pattern, uint32_t rank, pc_buffer *out, pc_error *err);
/* The same for `job`, which may be NULL if the pattern has no %j. */
bool pc_pattern_fill_for(const char *pattern, uint32_t rank, const char *job, pc_buffer *out,
                         pc_error *err);
