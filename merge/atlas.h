/* What is worked out once from a profile, and then serves many questions: the estimate of its call
 * tree, its sums, its function table. Any thread may use an atlas while it has it open. */
#pragma once

#include "merge/lines.h"
#include "merge/relatives.h"
#include "merge/terrain.h"

typedef struct pc_atlas pc_atlas;

/* The sorted `profile` outlives it. NULL if memory ran out. */
pc_atlas *pc_atlas_create(const pc_profile *profile);
/* `atlas` may be NULL. */
void pc_atlas_destroy(pc_atlas *atlas);

/* The profile, with its threads merged unless `split`. It needs no open atlas, and lasts as long
 * as the atlas. NULL on failure. */
const pc_profile *pc_atlas_profile(pc_atlas *atlas, bool split, pc_error *err);

/* What the functions below return is valid until the atlas is closed, and NULL on failure. A metric
 * is a name, or NULL for the default. */
void pc_atlas_open(pc_atlas *atlas);
void pc_atlas_close(pc_atlas *atlas);

/* With a `base`, which need not be open, that is the baseline. */
const pc_terrain *pc_atlas_terrain(pc_atlas *atlas, const char *metric, bool split, pc_atlas *base,
                                   pc_error *err);
/* The root and the nodes with any weight, in a terrain of this atlas. */
size_t pc_atlas_count_nodes(pc_atlas *atlas, const pc_terrain *terrain);

typedef struct {
    pc_functions functions;    /* by cumulative value */
    pc_relatives relatives[2]; /* by PC_CALLERS and PC_CALLEES */
    pc_lines lines;            /* zeroed if there are none */
    uint32_t *lines_frame;     /* by frame: the one under which `lines` has its function */
    pc_value *lines_total;     /* by that frame: the function's cumulative value in their metric */
} pc_gazetteer;

/* Only `functions` is filled in, and without its edges, unless `with_details`. */
pc_gazetteer *pc_atlas_functions(pc_atlas *atlas, const char *metric, bool with_details,
                                 pc_error *err);
