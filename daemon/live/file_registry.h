/* Rank 0's list of every file that any node has seen while watching, and of who reads it.
 *
 * It only grows, since a file that vanishes keeps counting. A file never changes its owner, who
 * alone has its last reading. */
#pragma once

#include "job/input/file_list.h"
#include "job/output/commit.h"

typedef struct {
    pc_candidate file; /* its record is `marker`, and its other texts are the registry's */
    char *marker;
    pc_fingerprint fingerprint;
    bool has_fingerprint;
    uint32_t owner;             /* PC_NONE until it is first planned */
    bool is_listed, was_listed; /* by its node's last listing, and the one before */
    bool is_new;                /* the last listing was the first to have it */
    bool has_changed;           /* since it was probed before */
    bool is_duplicate;          /* as it is now, it once repeated other files */
    bool is_superseded;         /* another file has stood for it, which it may overtake */
    bool is_of_ended_job;       /* it vanished with all its job's files, and another job began */
} pc_registered_file;

/* A zeroed registry is empty. */
typedef struct {
    pc_directories directories;
    pc_directory_index index;
    pc_strings sightings;                  /* a node and a directory's path */
    pc_ids directory_of;                   /* by sighting */
    pc_strings keys;                       /* a directory and a file's path */
    PC_VECTOR(pc_registered_file) entries; /* by key */
    pc_strings texts;
    pc_strings told;    /* what has been said of the files that are left out */
    uint64_t last_look; /* when rank 0 last listed, as files' times count */
    bool changed;       /* since the last plan */
} pc_file_registry;

void pc_file_registry_free(pc_file_registry *registry);
/* Adds what `node` sees. Without `has_names`, the listing has only its directories. */
bool pc_file_registry_add(pc_file_registry *registry, const pc_file_list *listing, uint32_t node,
                          bool has_names, pc_error *err);
/* Resolves the files as a batch merge would, with the outputs of `commit` left out, and packs those
 * that count in the order of their owners. */
bool pc_file_registry_plan(pc_file_registry *registry, const pc_commit *commit, pc_buffer *plan,
                           pc_error *err);
