/* Converts vmprof's names, "py:function:line:file" and "n:symbol:line:file", to frames and back. */
#pragma once

#include "merge/annotations.h"
#include "merge/builder.h"
#include "merge/profile.h"

typedef struct {
    pc_bytes text;
    uint32_t frame; /* PC_NONE until first used */
} pc_vmprof_name;

/* The names in one dump, by the ids of its process. A zeroed table is empty. */
typedef struct {
    PC_KEYS(uint64_t) ids;
    PC_VECTOR(pc_vmprof_name) names; /* in the order of `ids` */
    pc_arena texts;
} pc_vmprof_names;

void pc_vmprof_names_free(pc_vmprof_names *names);
/* The entry of `id`, with no text if it is new; NULL if memory ran out. Valid until the next call.
 */
pc_vmprof_name *pc_vmprof_name_of(pc_vmprof_names *names, uint64_t id);
/* Of several names for one id, the greatest stays. False if memory ran out. */
bool pc_vmprof_names_add(pc_vmprof_names *names, uint64_t id, pc_bytes text);
/* The frame called `text`, or PC_NONE if memory ran out. A name of another form is kept whole. */
uint32_t pc_vmprof_parse_frame(pc_bytes text, pc_builder *dump);
/* The frame of `id`, or PC_NONE if memory ran out. `recursive`: its caller has the same id. */
uint32_t pc_vmprof_frame(pc_vmprof_names *names, uint64_t id, bool recursive, pc_builder *dump);

/* Notes a frame at the root by its function and line, which rewriting paths leaves alone. */
bool pc_vmprof_note_frame(pc_builder *dump, const char *name, uint32_t frame, pc_rule rule,
                          pc_error *err);
/* For each frame of the sorted `profile`, the value of such a note. The caller frees the array;
 * NULL if memory ran out. */
pc_value *pc_vmprof_noted_frames(const pc_profile *profile, const char *name);

void pc_vmprof_add_name(pc_buffer *out, const pc_dictionary *dictionary, uint32_t frame,
                        bool native);
