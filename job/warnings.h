/* What a merge has to tell the user. job/ collects it here, and its caller prints it. */
#pragma once

#include "base/buffer.h"
#include "base/rankset.h"

typedef enum {
    PC_LOSS = 1, /* a warning that some input is left out, which makes the exit status 3 */
    PC_WARNING,
    PC_NOTE,        /* hidden by --quiet */
    PC_URGENT_NOTE, /* shown all the same */
    PC_SUMMARY,     /* a plain line, hidden by --quiet */
    PC_EXPLANATION, /* a plain line that was asked for */
} pc_warning_level;

/* A zeroed list is empty. Adding cannot fail: if memory runs out, printing says so. */
typedef struct {
    pc_buffer lines; /* each is a level, a text and a NUL */
    bool has_loss;
} pc_warnings;

void pc_warnings_free(pc_warnings *warnings);
PC_PRINTF(3) void pc_warn(pc_warnings *warnings, pc_warning_level level, const char *format, ...);
/* Puts the ranks, as in "ranks 2,17-19", between two texts. Adds nothing if there are none. */
void pc_warn_of_ranks(pc_warnings *warnings, pc_warning_level level, const char *before,
                      const pc_rankset *ranks, const char *after);
void pc_warnings_add_all(pc_warnings *warnings, const pc_warnings *more);
/* Prints each different line once, and drops the lines. `has_loss` stays. */
void pc_warnings_print(pc_warnings *warnings, bool quiet);
