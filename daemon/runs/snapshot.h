/* Holds a run's sum at one moment. It never changes, so requests read it while the next one is
 * being made. Only the loop's thread holds and releases it. */
#pragma once

#include "analysis/cache.h"
#include "base/text.h"
#include "daemon/runs/stuck.h"

enum { PC_LABEL_SIZE = 256 };

/* What the list of runs shows. A number that is not known is NaN. */
typedef struct {
    double start;            /* Unix time */
    double duration, period; /* seconds */
    double peak_memory;      /* bytes */
    char top_function[PC_LABEL_SIZE];
} pc_run_summary;

typedef struct {
    size_t ranks, functions;
    pc_value calls, seconds;
} pc_totals;

typedef struct pc_snapshot {
    size_t holders;
    pc_profile profile; /* sorted */
    pc_totals totals;
    pc_run_summary summary;
    pc_error mismatch; /* if it adds up different units, which a merge refuses */
    pc_stuck stuck;
    pc_analysis_cache *cache; /* for the page */
} pc_snapshot;

#define PC_NO_SUMMARY ((pc_run_summary){NAN, NAN, NAN, NAN, ""})

/* Takes the sorted `profile` over, also on failure. The caller is the one holder. */
pc_snapshot *pc_snapshot_create(pc_profile *profile, pc_error *err);
/* Both take NULL. */
pc_snapshot *pc_snapshot_hold(pc_snapshot *snapshot);
void pc_snapshot_release(pc_snapshot *snapshot);

#define PC_REPEATED_RANKS                                                                          \
    "some ranks were found more than once, in files or uploads, and all are added"
bool pc_snapshot_repeats_ranks(const pc_snapshot *snapshot);

/* Seconds since 1970. */
double pc_unix_time(void);
