/* The rank store: each rank's own values, in a block that never changes and is only ever scanned.
 *
 * A block keeps the ids of the dictionary that it was made with. Merging never opens it, but gives
 * the blocks of one origin a shared map to the ids of their new profile. */
#pragma once

#include "base/rankset.h"
#include "merge/rank_record.h"
#include "merge/store/slice.h"

/* The sizes of the tables that a block refers to. */
typedef struct {
    size_t ids[PC_ID_KINDS], metrics;
} pc_id_counts;

static inline pc_id_counts pc_id_counts_of(const pc_dictionary *dictionary) {
    return (pc_id_counts){{dictionary->frames.len, dictionary->nodes.len, dictionary->edges.len,
                           dictionary->notes.len},
                          dictionary->metrics.len};
}

/* For each id of some blocks, the id in the profile; PC_NONE drops the value. */
typedef struct {
    pc_ids ids[PC_ID_KINDS], metrics;
} pc_id_map;

/* Selects self values of the whole rank and run, by the ids of their frames and of their nodes. */
typedef struct {
    pc_rankset ids[PC_OF_NODES + 1];
} pc_id_selection;

void pc_id_selection_free(pc_id_selection *selection);

/* Gives rows the blocks that other processes still hold: the selected values, or with NULL all. */
typedef struct pc_block_source {
    bool (*fetch)(struct pc_block_source *source, const pc_id_selection *selection, pc_error *err);
} pc_block_source;

/* A zeroed one is empty. The blocks themselves are held by the rows. */
typedef struct {
    PC_VECTOR(pc_id_map) maps; /* a row's `map` is an index plus one, or 0 for the profile's ids */
    pc_block_source *source;   /* NULL unless blocks were left on other processes */
} pc_rank_store;

void pc_rank_store_free(pc_rank_store *store);
/* Makes the selected values available until the next call, or with NULL all values for good. */
bool pc_store_fetch(const pc_rank_store *store, const pc_id_selection *selection, pc_error *err);

/* Gives `rows`, which were copied from the profile of `from` and `dictionary`, maps in `store`.
 * False if memory ran out. */
bool pc_rank_store_adopt(pc_rank_store *store, pc_rank *rows, size_t count,
                         const pc_rank_store *from, const pc_dictionary *dictionary,
                         const pc_remap *remap);

/* The profile's id for one in the row's block, or PC_NONE. */
uint32_t pc_store_map_id(const pc_rank_store *store, const pc_rank *row, pc_id_kind kind,
                         uint32_t id);

/* The parts of a block. */
enum {
    PC_SCAN_SELF = 1 << 0,      /* the whole rank's self values: stats by frame, trees by node */
    PC_SCAN_UNITS = 1 << 1,     /* each unit's self values over the whole run, by node */
    PC_SCAN_INTERVALS = 1 << 2, /* self values by node in each interval, of a unit or of none */
    PC_SCAN_OTHERS = 1 << 3,    /* the other fields of stats, the edges and the notes */
    PC_SCAN_ALL = (1 << 4) - 1,
};

/* Set the first four fields and zero the rest. One scan serves any number of ranks. */
typedef struct {
    unsigned parts;  /* PC_SCAN_ flags */
    uint32_t metric; /* or PC_NONE for all */
    /* The slice is in the profile's ids, and is valid during the call. An id may come twice. */
    bool (*visit)(void *context, const pc_slice *slice, pc_error *err);
    void *context;

    pc_buffer block;
    pc_slice_memory memory;
    bool has_selected; /* the last pc_store_fetch had all that it needs; else a scan fetches all */
} pc_scan;

void pc_scan_free(pc_scan *scan);
/* Visits the wanted slices of one rank, by unit and then by interval. */
bool pc_store_scan(const pc_rank_store *store, const pc_rank *row, pc_scan *scan, pc_error *err);

/* Lends the rank's block in the profile's ids, until `scan` or `writer` is next used. Equal values
 * give equal bytes. `selection` is NULL for the whole block. `scan` need not be set. */
bool pc_rank_store_encode(const pc_rank_store *store, const pc_rank *row,
                          const pc_id_selection *selection, pc_scan *scan, pc_block_writer *writer,
                          pc_bytes *block, pc_error *err);
