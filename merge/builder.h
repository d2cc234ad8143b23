/* Collects what a reader finds in one file, in the ids of a dictionary that outlives the file.
 *
 * Nothing here reaches a profile unless the reader succeeds. A reader of a stream that was cut
 * keeps the whole records, marks the dump as partial, and succeeds. */
#pragma once

#include "base/env/origin.h"
#include "base/rankset.h"
#include "merge/measurements.h"
#include "merge/time_series.h"
#include "merge/transform/rewrite_paths.h"

typedef struct {
    pc_dictionary *dictionary;  /* borrowed, and shared with the files before and after */
    pc_path_rewriter *rewriter; /* borrowed */
    pc_values values;
    pc_series_list series;
    pc_rankset merged_from; /* the ranks in a file that profconcat wrote; otherwise empty */
    pc_value magnitude;     /* the sum of the sizes of all self values */
    pc_origin origin;
    bool partial;
    pc_error remark; /* why it is partial, or else something to tell the user; may be empty */
} pc_builder;

void pc_builder_free(pc_builder *dump);
/* Readies the dump for the next file, and keeps its memory. */
void pc_builder_clear(pc_builder *dump);

/* Ids are PC_NONE if memory ran out. That passes along chains, and is reported by the function
 * that finally takes the id together with an error. For nodes see pc_dictionary_node. */

static inline uint32_t pc_builder_frame_of_ids(pc_builder *dump, uint32_t file, int64_t line,
                                               uint32_t name) {
    return pc_path_rewriter_frame(dump->rewriter, dump->dictionary, (pc_frame){file, name, line});
}

uint32_t pc_builder_frame(pc_builder *dump, pc_bytes file, int64_t line, pc_bytes name);

/* The unit in which values of `unit`, such as "ms", are stored: time becomes seconds, and multiples
 * of bytes become bytes. `*scale` is the pc_value of one `unit`. */
pc_bytes pc_base_unit(pc_bytes unit, int64_t *scale);
/* Declares that the file measures `name` in `unit`. `*scale` is as above. */
uint32_t pc_builder_metric(pc_builder *dump, pc_bytes name, pc_bytes unit, int64_t *scale);

/* The one refusal of a file whose numbers reach PC_VALUE_LIMIT. */
static inline bool pc_fail_too_large(pc_error *err) {
    return pc_fail(err, PC_ERR_LIMIT, "its values are too large to be measurements");
}

/* Adds to the self value of a stack. */
static inline bool pc_builder_add(pc_builder *dump, uint32_t metric, uint32_t node, pc_value self,
                                  pc_error *err) {
    dump->magnitude += pc_value_abs(self);
    if (dump->magnitude >= PC_VALUE_LIMIT)
        return pc_fail_too_large(err);
    return pc_values_add_self(&dump->values, metric, node, self) || pc_fail_nomem(err);
}

/* Adds to a note of merge/annotations.h. In a hot loop, keep the ids and use pc_values_add_note. */
bool pc_builder_note(pc_builder *dump, uint32_t node, const char *name, pc_bytes text,
                     int64_t number, pc_rule rule, pc_value value, pc_error *err);
/* The same for a note on the root with no text and no number. */
bool pc_builder_fact(pc_builder *dump, const char *name, pc_rule rule, pc_value value,
                     pc_error *err);
/* Moves `series` into the dump, unless it is empty or the dump has points of that name already. */
bool pc_builder_take_series(pc_builder *dump, const char *name, pc_series *series, pc_error *err);
/* Notes the program that began at `start`, by a command line or by a description that may be one.
 * The arguments are dropped unless the rules keep them. */
bool pc_builder_program(pc_builder *dump, pc_bytes text, bool is_command, pc_value start,
                        pc_error *err);
