/* Notes how much each call site's memory grew or shrank between a capture's samples. Those changes
 * add up to what it holds at the end, and up to the high watermark to what it holds then. */
#pragma once

#include "merge/builder.h"
#include "proto/memray/replay.h"

typedef struct {
    int64_t bytes;
    int64_t from_ms, to_ms; /* since the capture's start */
    uint32_t site;
} pc_growth_step;

/* A zeroed one is empty. */
typedef struct {
    int64_t seen_ms;
    PC_VECTOR(uint64_t) held; /* by site, at that time */
    PC_VECTOR(pc_growth_step) steps;
} pc_growth;

void pc_growth_free(pc_growth *growth);
/* Looks at the heap, unless it did so too lately to tell more. False if memory ran out. */
bool pc_growth_sample(pc_growth *growth, pc_heap *heap, int64_t ms);

/* What the sites hold at one moment. */
typedef struct {
    uint32_t metric;
    int64_t start_ms, ms; /* the capture's Unix time, and the moment's since then */
    size_t sites;
    const uint32_t *nodes; /* by site; PC_NONE where it holds nothing */
    int64_t *bytes;        /* by site; it is used up */
} pc_holdings;

/* Tells the dump in which intervals those holdings arose. */
bool pc_growth_place(const pc_growth *growth, const pc_holdings *holdings, pc_builder *dump,
                     pc_error *err);
