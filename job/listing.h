/* The files that a job's inputs stand for on one node, or on several together. */
#pragma once

#include "base/strings.h"
#include "job/directory.h"
#include "job/job.h"
#include "job/source.h"

/* What became of one input. */
typedef struct {
    bool matched;
    bool is_pattern; /* or a directory */
    /* Its last part matched a directory. Beneath that, other nodes may see other files. */
    bool caught_directory;
    const char *problem; /* a place that could not be searched and why, or NULL */
    bool has_fault;      /* such a place failed by a fault; see job/fault.h */
    const char *anchor;  /* as spelt, or NULL; see job/anchors.h */
    bool is_shared;      /* all nodes would find the same */
} pc_finding;

typedef PC_VECTOR(pc_finding) pc_findings;

/* A zeroed listing is empty. */
typedef struct {
    pc_directories directories;
    pc_sources sources;
    pc_sources left_out;  /* earlier merges of the sources, and dumps of older jobs */
    pc_findings findings; /* by input */
    pc_ids found_by;      /* by directory of its own node: the first input that led there */
    pc_arena arena;
} pc_listing;

void pc_listing_free(pc_listing *listing);

/* Expands `inputs` as `node` sees them. Directories that are among `known`, because rank 0 has
 * listed them, are only counted; `findings` may hold what rank 0 learnt. */
bool pc_listing_expand(pc_listing *listing, const pc_texts *inputs, uint32_t node,
                       const pc_directories *known, pc_error *err);

/* What rank 0 tells the other nodes before they expand the inputs. */
void pc_listing_pack_known(const pc_findings *findings, const pc_directories *known,
                           pc_buffer *out);
void pc_listing_unpack_known(pc_listing *listing, pc_directories *known, pc_unpacker *in);

void pc_listing_pack(const pc_listing *listing, pc_buffer *out);
/* Adds other nodes' listing. The files of a directory that both have are kept once. */
bool pc_listing_absorb(pc_listing *listing, pc_unpacker *in, pc_error *err);
