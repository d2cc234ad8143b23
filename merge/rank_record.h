/* Holds a profile's row for one rank. Rows are never added together, and hold nothing that depends
 * on who read them. */
#pragma once

#include "merge/measurements.h"
#include "merge/time_series.h"

/* Stored in .pcprof files. A rank with several files is cut if any of them was not read whole. */
typedef enum { PC_RANK_READ, PC_RANK_CUT, PC_RANK_EMPTY, PC_RANK_UNREADABLE } pc_rank_state;

typedef struct {
    pc_value value;
    uint32_t metric; /* PC_TIME where there is none */
    uint32_t id;     /* see the lists in pc_rank */
} pc_cell;

typedef PC_VECTOR(pc_cell) pc_cells;

/* How many of its self values a row has for each metric, unless it has all. */
enum { PC_RANK_LARGEST = 64 };

typedef struct {
    uint32_t number;
    pc_rank_state state;
    uint32_t host, job; /* strings; PC_EMPTY if unknown */
    uint32_t files;
    pc_cells totals;  /* one for each metric that the rank has; no id; 0 unless a spread is kept */
    pc_cells facts;   /* by note: the root's notes that have no text and no number */
    pc_cells largest; /* by frame: non-zero self values; when sorted, by metric and then falling */
    bool complete;    /* `largest` has all of them; if not, an absent one is below the cut-off */
    pc_series_list series;
    pc_values *kept; /* everything that the rank measured, without indexes; usually NULL */
} pc_rank;

void pc_rank_free(pc_rank *rank);

static inline bool pc_rank_has_data(const pc_rank *rank) {
    return rank->state == PC_RANK_READ || rank->state == PC_RANK_CUT;
}

/* "read", "cut", "empty" or "unreadable". */
const char *pc_rank_state_name(pc_rank_state state);
bool pc_rank_has_metric(const pc_rank *rank, uint32_t metric);
/* 0 if the rank lacks the metric. */
pc_value pc_rank_total(const pc_rank *rank, uint32_t metric);
/* The fact called `name`, or NULL. */
const pc_value *pc_rank_fact(const pc_rank *rank, const pc_dictionary *dictionary,
                             const char *name);
/* Whether it was read from a dump that had an origin. */
bool pc_rank_has_origin(const pc_rank *rank, const pc_dictionary *dictionary);
/* The fact PC_NOTE_FINAL: 1 or 0, or -1 if no writer has said. */
int pc_rank_finality(const pc_rank *rank, const pc_dictionary *dictionary);
/* The series called `name`, or NULL. */
const pc_series *pc_rank_series(const pc_rank *rank, const pc_dictionary *dictionary,
                                const char *name);

/* The functions below are false if memory ran out. */

/* Adds the largest of `self` (pc_value by frame) to the row, or all of them if it is complete. */
bool pc_rank_add_largest(pc_rank *rank, const pc_dictionary *dictionary, uint32_t metric,
                         const pc_sparse_array *self);
/* Sets `kept` to a sorted copy of `values`, whose ids go through `remap` if there is one.
 * `scratch` is any values, to be overwritten. */
bool pc_rank_keep(pc_rank *rank, const pc_dictionary *dictionary, const pc_values *values,
                  const pc_remap *remap, pc_values *scratch);
/* Fills `copy`, which the caller frees either way, with all of `rank` but `kept`, in new ids. */
bool pc_rank_copy(pc_rank *copy, const pc_rank *rank, const pc_remap *remap);

/* Sorts the row's lists, and joins cells that a renaming made equal. */
void pc_rank_sort(pc_rank *rank);
/* Orders sorted rows by number, and those of one number by content. For qsort. */
int pc_rank_compare(const void *a, const void *b);
