/* Holds a profile's row for one rank. Rows are never added together, and hold nothing that depends
 * on who read them. */
#pragma once

#include "base/blob.h"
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

/* How much of a rank's whole run its block holds. Stored in .pcprof files. */
typedef enum {
    PC_DETAIL_NONE,
    PC_DETAIL_SOME, /* some of its self values; the others are not known */
    PC_DETAIL_SELF, /* every self value: stats by function, and trees by call path */
    PC_DETAIL_ALL,  /* all that it measured, so that it can be selected or filtered again */
} pc_rank_detail;

typedef struct {
    uint32_t number;
    pc_rank_state state;
    uint32_t host, job; /* strings; PC_EMPTY if unknown */
    uint32_t files;
    pc_cells totals; /* one for each metric that the rank has; no id; 0 unless a spread is kept */
    pc_cells facts;  /* by note: the root's notes that have no text and no number */
    pc_series_list series;
    pc_units units; /* by process and thread */
    pc_time_axis axis;

    /* Its own values, for merge/store/. */
    pc_rank_detail detail;
    unsigned traits;     /* of those values, with PC_DETAIL_ALL */
    pc_blob *block;      /* or NULL */
    uint32_t map;        /* in the profile's store */
    unsigned id_kinds;   /* a bit for each pc_id_kind in the block */
    uint32_t arrival;    /* from 1, among the rows that came from other processes; else 0 */
    uint64_t block_hash; /* set only to order rows that are otherwise equal */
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

/* Whether the row has data of which some self values are not known. */
static inline bool pc_rank_is_inexact(const pc_rank *rank) {
    return pc_rank_has_data(rank) && rank->detail < PC_DETAIL_SELF;
}

pc_unit pc_unit_mapped(const pc_unit *unit, const pc_remap *remap);
/* Fills `copy`, which the caller frees either way, with `rank` in new ids. The block is shared, and
 * needs pc_rank_store_adopt. False if memory ran out. */
bool pc_rank_copy(pc_rank *copy, const pc_rank *rank, const pc_remap *remap);

/* Sorts the row's lists. */
void pc_rank_sort(pc_rank *rank);
/* Orders sorted rows by number, and those of one number by content. For qsort. */
int pc_rank_compare(const void *a, const void *b);
