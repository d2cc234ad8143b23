/* A call tree cut down to what is worth reading, as a list of rows in reading order. */
#pragma once

#include "merge/lookup.h"

enum { PC_OUTLINE_METRICS = 8, PC_STATES = 6 };

/* The texts of PC_NOTE_STATE. */
extern const char *const pc_state_names[PC_STATES];

/* Zeroed options give the whole tree, less what pyinstrument would hide of its own sessions. */
typedef struct {
    uint32_t depth;     /* levels below the first row, or 0 for all */
    uint32_t budget;    /* rows, or 0 for any number; the heaviest stay */
    bool has_least;     /* one of the next two is given */
    double least_share; /* of the first row, in any of the metrics */
    pc_value least;     /* in the first metric */
    bool tidy;          /* without a least value or budget, cut a long tree at 1% */
    bool show_all;
    bool timeline; /* calls in the order of PC_SERIES_TIMELINE; the profile has one rank */
    bool trim;     /* start at the program's own top */
} pc_outline_options;

typedef struct {
    pc_value inclusive, self;
    pc_value other; /* the inclusive value of the children that were left out */
} pc_amounts;

typedef struct {
    uint32_t parent; /* a row; PC_NONE for the first */
    uint32_t depth;
    uint32_t frame;      /* PC_NONE for the root of all stacks */
    uint32_t node;       /* that it stands for, or the first of several */
    uint32_t others;     /* how many children were left out */
    uint32_t class_name; /* a string, or PC_EMPTY */
    uint32_t group;      /* the row that opens the run of library frames it is in, or PC_NONE */
    bool is_folded;      /* inside such a run, and of no interest of its own */
    bool is_joined;      /* stands for several nodes */
    bool is_estimated;
    pc_rankset ranks;           /* that took the path; empty if that is not known */
    pc_value start;             /* in a timeline */
    pc_value samples;           /* in the subtree, where the profile has states */
    pc_value states[PC_STATES]; /* of those samples */
} pc_outline_row;

typedef struct {
    PC_VECTOR(pc_outline_row) rows; /* never empty */
    pc_amounts *amounts;            /* by row, and then by metric */
    size_t metrics;
    double least_share; /* that was applied without being asked for, or 0 */
    size_t left_out;    /* nodes */
} pc_outline;

/* `profile` is sorted, and its stats are not looked at. The first of `metrics` orders the rows.
 * Free the outline even if this fails. */
bool pc_outline_init(pc_outline *outline, const pc_profile *profile, const uint32_t *metrics,
                     size_t count, const pc_outline_options *options, pc_error *err);
void pc_outline_free(pc_outline *outline);

static inline const pc_amounts *pc_outline_amounts(const pc_outline *outline, size_t row) {
    return outline->amounts + row * outline->metrics;
}
