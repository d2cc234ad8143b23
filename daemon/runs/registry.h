/* Keeps the daemon's runs by name, and queues the tasks on each. Only the loop's thread calls it.
 *
 * A worker takes a run's whole queue as one batch, with one write to the store and one new
 * snapshot, and only then are the tasks done: so an upload that has been acknowledged is on the
 * disk and shows in the next answer, and one that has been refused has changed nothing. */
#pragma once

#include "base/regex.h"
#include "daemon/http/protocol.h"
#include "daemon/runs/history.h"
#include "daemon/runs/transaction.h"
#include "daemon/work_queue.h"

typedef struct pc_runs pc_runs;

struct pc_run {
    pc_work work;
    pc_runs *runs;
    pc_run_record record;
    bool exists;           /* it has had an upload, and has not been deleted since */
    bool is_watched;       /* it stands for the watched files, whether or not it exists */
    pc_snapshot *snapshot; /* NULL while it is only in the store */
    pc_snapshot *watched;
    pc_error failure; /* why `snapshot` is missing or out of date */
    pc_history history;
    pc_buffer totals;  /* its JSON, or empty if that is out of date */
    double used;       /* when last asked for, on pc_clock_now; an idle run is unloaded */
    double unloaded;   /* when that last happened, or 0 */
    bool is_in_demand; /* it was asked for again soon after that */
    bool was_stuck;    /* in the last snapshot that the log has been told of */

    bool is_busy, needs_sum;
    pc_task *first, *last;
    pc_batch batch;
};

typedef struct {
    const char *store; /* a directory, or NULL */
    const char *allow, *deny;
    double keep_days;    /* or 0 */
    uint64_t keep_bytes; /* or 0 */
    uint64_t body_limit;
    uint64_t memory_limit; /* for the runs that the store can give again */
} pc_runs_options;

/* The caller sets the fields before `store`, and zeroes the rest. */
struct pc_runs {
    const pc_runs_options *options;
    pc_merge_options merge_options; /* how to read uploads; a borrowed copy */
    pc_work_queue queue;
    void (*changed)(void *context, pc_run *run);
    void *context;

    pc_store *store;
    pc_regex *allow, *deny;
    PC_VECTOR(pc_run *) by_name;
    int64_t last_id;
    size_t queued; /* uploads */
    uint64_t queued_bytes;
};

/* Close them even if this fails, once no run is busy. */
bool pc_runs_open(pc_runs *runs, pc_error *err);
void pc_runs_close(pc_runs *runs);
/* Starts the deletions and loads that a newly opened store needs. */
void pc_runs_begin(pc_runs *runs);

/* Fails if a name is no good, or is not allowed; the second is PC_ERR_UNSUPPORTED. */
bool pc_runs_check_name(const pc_runs *runs, pc_bytes name, pc_error *err);
bool pc_run_is_shown(const pc_run *run);
/* A run that is shown, or NULL. */
pc_run *pc_runs_find(const pc_runs *runs, pc_bytes name);
pc_run *pc_runs_default(const pc_runs *runs);
pc_run *pc_runs_find_id(const pc_runs *runs, int64_t id);
/* The run called `name`, made if need be; NULL if memory ran out. Give it a task at once. */
pc_run *pc_runs_get(pc_runs *runs, pc_bytes name);

/* Says that somebody is looking at it. */
void pc_run_note_use(pc_run *run);
void pc_run_submit(pc_run *run, pc_task *task);
/* Gives the run a new sum of the watched files, or NULL for none. */
void pc_run_set_watched(pc_run *run, pc_snapshot *watched);
/* Loads and sums it again, if that has failed. `run` may be NULL. */
void pc_run_retry(pc_run *run);
/* Deletes what is beyond the retention limits, and leaves idle runs to the store. */
void pc_runs_prune(pc_runs *runs);
