/* The rank store: each rank's own values, in a block that never changes and is only ever scanned.
 *
 * A block keeps the ids of the dictionary that it was made with. Merging never opens it, but gives
 * the blocks of one origin a shared map to the ids of their new profile. */
#pragma once

#include "merge/rank_record.h"
#include "merge/store/slice.h"

/* For each id of some blocks, the id in the profile; PC_NONE drops the value. */
typedef struct {
    pc_ids ids[PC_ID_KINDS], metrics;
} pc_id_map;

/* A zeroed one is empty. The blocks themselves are held by the rows. */
typedef struct {
    PC_VECTOR(pc_id_map) maps; /* a row's `map` is an index plus one, or 0 for the profile's ids */
} pc_rank_store;

void pc_rank_store_free(pc_rank_store *store);

/* Gives `rows`, which were copied from the profile of `from` and `dictionary`, maps in `store`.
 * False if memory ran out. */
bool pc_rank_store_adopt(pc_rank_store *store, pc_rank *rows, size_t count,
                         const pc_rank_store *from, const pc_dictionary *dictionary,
                         const pc_remap *remap);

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
} pc_scan;

void pc_scan_free(pc_scan *scan);
/* Visits the wanted slices of one rank, by unit and then by interval. */
bool pc_store_scan(const pc_rank_store *store, const pc_rank *row, pc_scan *scan, pc_error *err);

/* Lends the rank's block in the profile's ids, until `scan` or `writer` is next used. Equal values
 * give equal bytes. `scan` need not be set. */
bool pc_rank_store_encode(const pc_rank_store *store, const pc_rank *row, pc_scan *scan,
                          pc_block_writer *writer, pc_bytes *block, pc_error *err);
