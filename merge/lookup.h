/* Looks up metrics, notes and counts in a sorted profile. */
#pragma once

#include "merge/population.h"

typedef struct {
    pc_bytes name, unit;
} pc_metric_label;

/* Takes "NAME:UNIT" apart at its last colon, since a name may be like "cycles:u". With no colon it
 * is all name. */
pc_metric_label pc_metric_label_of(pc_bytes text);

/* The metric called `name` (or "name:unit") that the profile has, or PC_NONE. */
uint32_t pc_profile_find_metric(const pc_profile *profile, const char *name);
/* The metric to show when none is asked for: the one that most ranks have. Among equals it is time,
 * else what the producers prefer, else the first. PC_TIME if the profile is empty. */
uint32_t pc_profile_default_metric(const pc_profile *profile);
/* The metric called `name`, or the default for NULL. The error lists the choices. */
bool pc_profile_choose_metric(const pc_profile *profile, const char *name, uint32_t *metric,
                              pc_error *err);

/* The notes of one node are the ids from `*first` up to `*end`. */
void pc_profile_notes_of(const pc_profile *profile, uint32_t node, uint32_t *first, uint32_t *end);
bool pc_profile_note_is(const pc_profile *profile, uint32_t note, const char *name);
pc_value pc_profile_note_value(const pc_profile *profile, uint32_t note);
/* The first note of `node` called `name`, or PC_NONE. Others of that name follow it. */
uint32_t pc_profile_find_note(const pc_profile *profile, uint32_t node, const char *name);
/* Of the notes called `name` on any node, the one with the least value, or PC_NONE. */
uint32_t pc_profile_least_note(const pc_profile *profile, const char *name);
/* Whether a dump in the format of that name went into the profile. */
bool pc_profile_had_format(const pc_profile *profile, const char *name);
/* The self value of a node; 0 if it has none. */
static inline pc_value pc_profile_node_self(const pc_profile *profile, uint32_t metric,
                                            uint32_t node) {
    const pc_value *self = PC_FIND(pc_values_tree(&profile->values, metric), pc_value, node);
    return self ? *self : 0;
}
/* The node in which the earliest profiling began, or PC_ROOT if that is not known. */
uint32_t pc_profile_start_node(const pc_profile *profile);
/* Whether any call paths were estimated from function stats. */
bool pc_profile_has_estimated_paths(const pc_profile *profile);
bool pc_metric_has_estimated_paths(const pc_profile *profile, uint32_t metric);

/* How many functions have stats, or lie on a stack that has a value. Frames that only a note or a
 * series names are left out, unless memory runs out. */
size_t pc_profile_function_count(const pc_profile *profile);
/* Whether the metric grows as time passes, so that waiting shows in it. */
bool pc_metric_is_clock(const pc_dictionary *dictionary, uint32_t metric);
