/* The files that a merge's inputs stand for on one node, or on several together. */
#pragma once

#include "base/intern.h"
#include "job/input/candidate.h"
#include "job/input/dir_identity.h"
#include "job/options.h"

/* What became of one input. */
typedef struct {
    bool matched;
    bool is_pattern; /* or a directory */
    /* Its last part matched a directory. Beneath that, other nodes may see other files. */
    bool caught_directory;
    const char *problem; /* a place that could not be searched and why, or NULL */
    bool is_transient;   /* that problem; see job/io_error.h */
    const char *anchor;  /* as spelt, or NULL; see job/input/shared_dirs.h */
    bool is_shared;      /* all nodes would find the same */
} pc_pattern_result;

typedef PC_VECTOR(pc_pattern_result) pc_pattern_results;

/* A zeroed list is empty. */
typedef struct {
    pc_directories directories;
    pc_candidates files;
    pc_pattern_results patterns; /* by input */
    pc_ids found_by;             /* by directory of its own node: the first input that led there */
    pc_arena arena;
} pc_file_list;

void pc_file_list_free(pc_file_list *listing);

/* Expands `inputs` as `node` sees them. Directories that are among `known`, because rank 0 has
 * listed them, are only counted; `patterns` may hold what rank 0 learnt. */
bool pc_file_list_expand(pc_file_list *listing, const pc_texts *inputs, uint32_t node,
                         const pc_directories *known, pc_error *err);
/* Readies the files of all `nodes` for the resolver: sets their nodes, and sorts them. */
void pc_file_list_finish(pc_file_list *listing, uint32_t nodes);

/* What rank 0 tells the other nodes before they expand the inputs. */
void pc_file_list_pack_known(const pc_pattern_results *patterns, const pc_directories *known,
                             pc_buffer *out);
void pc_file_list_unpack_known(pc_file_list *listing, pc_directories *known, pc_unpacker *in);

void pc_file_list_pack(const pc_file_list *listing, pc_buffer *out);
/* Adds other nodes' list. The files of a directory that both have are kept once. */
bool pc_file_list_absorb(pc_file_list *listing, pc_unpacker *in, pc_error *err);
