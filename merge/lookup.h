/* Small questions that writers and reports ask of a sorted profile. */
#pragma once

#include "merge/profile.h"

typedef struct {
    pc_bytes name, unit;
} pc_metric_label;

/* Takes "NAME:UNIT" apart at its last colon, since a name may be like "cycles:u". With no colon it
 * is all name. */
pc_metric_label pc_metric_label_of(pc_bytes text);

/* The metric called `name` (or "name:unit") that the profile has, or PC_NONE. */
uint32_t pc_profile_find_metric(const pc_profile *profile, const char *name);
/* The metric to show when none is asked for: time, else what the producers prefer, else the first.
 * PC_TIME if the profile is empty. */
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

/* The rows with data: a rank whose file was empty or unreadable is unknown, not zero. */
typedef struct {
    size_t count;      /* 0 if the profile has no per-rank data */
    uint32_t repeated; /* the lowest number that two of them have, or PC_NONE */
} pc_population;

pc_population pc_profile_population(const pc_profile *profile);

/* A spread as people read it: over the whole population, where absence counts as zero. */
typedef struct {
    pc_value min, max;
    double mean, deviation; /* scaled like the values */
    uint32_t min_rank, max_rank;
    const pc_rankset *ranks; /* those that ran it; borrowed from the profile */
} pc_summary;

/* Summarises a function or node whose self or inclusive value over all ranks is `sum`. False if
 * its spread was lost or never kept. */
bool pc_profile_spread(const pc_profile *profile, pc_population population, uint32_t metric,
                       pc_spread_kind kind, uint32_t id, pc_value sum, pc_summary *summary);

/* How many ranks were added up; a number that came twice counts twice. */
size_t pc_profile_rank_count(const pc_profile *profile);
/* How many functions have stats, or lie on a stack that has a value. Frames that only a note or a
 * series names are left out, unless memory runs out. */
size_t pc_profile_function_count(const pc_profile *profile);
/* Whether the metric grows as time passes, so that waiting shows in it. */
bool pc_metric_is_clock(const pc_dictionary *dictionary, uint32_t metric);
