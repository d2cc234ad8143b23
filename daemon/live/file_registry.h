/* Every file that any node has ever listed, and who reads it. Rank 0 keeps it while it watches.
 *
 * It only grows, since a file that vanishes keeps counting. A file never changes its owner, who
 * alone has its last reading. */
#pragma once

#include "job/output/commit.h"

typedef struct {
    pc_input_file source;
    uint32_t owner;             /* PC_NONE until it is first planned */
    bool is_listed, was_listed; /* by the last listing of its directory, and the one before */
} pc_file_registry_entry;

/* A zeroed catalog is empty. */
typedef struct {
    pc_directories directories;
    pc_strings sightings;                      /* a node and a directory's path */
    pc_ids directory_of;                       /* by sighting */
    pc_strings keys;                           /* a directory and a file's path */
    PC_VECTOR(pc_file_registry_entry) entries; /* by key */
    pc_strings texts;
    pc_directory_index index;
    PC_VECTOR(pc_ids) entries_of; /* by directory */
    pc_strings doubts_told;       /* the paths of doubtful files that are left out */
    pc_strings jobs_told;         /* that are left out */
    bool changed;                 /* since the last plan */
} pc_file_registry;

void pc_file_registry_free(pc_file_registry *registry);
/* Adds what one node sees. Without `has_names`, the listing has only its directories. */
bool pc_file_registry_add(pc_file_registry *registry, const pc_file_list *listing, bool has_names,
                          pc_error *err);
/* Plans as a batch merge would, but for the owners, and packs all sources in the order of those.
 * The outputs of `delivery` are left out. */
bool pc_file_registry_plan(pc_file_registry *registry, const pc_commit *commit, pc_buffer *plan,
                           pc_error *err);
