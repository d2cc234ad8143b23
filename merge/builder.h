/* Collects what a reader finds in one file, in the ids of a dictionary that outlives the file.
 *
 * Nothing here reaches a profile unless the reader succeeds. A reader of a stream that was cut
 * keeps the whole records, marks the dump as partial, and succeeds. */
#pragma once

#include "base/env/origin.h"
#include "base/rankset.h"
#include "merge/profile.h"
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
    bool splits_threads_later; /* as after pc_builder_add_row, its threads are still to be split */
    pc_error remark; /* why it is partial, or else something to tell the user; may be empty */
    /* Set by whoever owns the builder, if values by unit and by interval are of no use to it. A
     * reader may then save itself the work. Units themselves are always kept. */
    bool skips_breakdown;

    /* The rest is private. */
    uint32_t unit_plus_one;
    PC_KEYS(uint64_t) rank_numbers;   /* of a file that holds several ranks */
    PC_VECTOR(pc_values) rank_values; /* of those; the one at hand has its own in `values` */
    size_t rank_at_hand;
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

/* For a file that holds several ranks: what is added from now on belongs to this one, and to no
 * unit. What was added before the first call goes to the first rank. A rank may be begun again. */
bool pc_builder_begin_rank(pc_builder *dump, uint32_t number, pc_error *err);
/* What is added from now on also counts for this thread or worker, or with NULL for none. A unit
 * may be begun again, and keeps its first description. */
bool pc_builder_begin_unit(pc_builder *dump, const pc_unit *unit, pc_error *err);
bool pc_builder_add_to_unit(pc_builder *dump, uint32_t metric, uint32_t node, pc_value self);

/* Adds to the self value of a stack. */
static inline bool pc_builder_add(pc_builder *dump, uint32_t metric, uint32_t node, pc_value self,
                                  pc_error *err) {
    dump->magnitude += pc_value_abs(self);
    if (dump->magnitude >= PC_VALUE_LIMIT)
        return pc_fail_too_large(err);
    if (dump->unit_plus_one && !pc_builder_add_to_unit(dump, metric, node, self))
        return pc_fail_nomem(err);
    return pc_values_add_self(&dump->values, metric, node, self) || pc_fail_nomem(err);
}

/* Says when a value was measured: evenly over [from, to), in Unix nanoseconds. It adds nothing to
 * the whole run's values. The intervals double as needed, so that a rank has PC_INTERVALS_MAX. */
bool pc_builder_add_timed(pc_builder *dump, uint32_t metric, uint32_t node, pc_value self,
                          int64_t from, int64_t to, pc_error *err);
/* Says that times are known no better than to an interval of `level`. */
bool pc_builder_set_interval_level(pc_builder *dump, unsigned level, pc_error *err);

/* Fills the zeroed `profile`, which the caller frees either way, with the file's ranks, or else
 * with all of it as rank 0. It is sorted. `keep` has PC_KEEP_ flags. */
bool pc_builder_to_profile(pc_builder *dump, unsigned keep, pc_profile *profile, pc_error *err);
/* The reverse: adds a row that has PC_DETAIL_ALL or is the profile's only one. `remap` leads to the
 * builder's dictionary. */
bool pc_builder_add_row(pc_builder *dump, const pc_profile *profile, const pc_rank *row,
                        const pc_remap *remap, pc_error *err);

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
