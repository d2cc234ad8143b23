/* Carries out one batch of a run's tasks, on a worker's thread. Its uploads reach the sum and the
 * store all together or not at all. daemon/runs/registry.h makes the batches. */
#pragma once

#include "daemon/runs/uploads.h"

enum { PC_BATCH_MAX = 256 }; /* tasks */

typedef struct pc_run pc_run;

typedef enum {
    PC_TASK_LOAD,
    PC_TASK_UPLOAD,
    PC_TASK_OPEN,
    PC_TASK_FREEZE,
    PC_TASK_DELETE
} pc_task_kind;

typedef struct pc_task {
    pc_task_kind kind;
    pc_upload upload;   /* one that is added is given its rank */
    pc_reading reading; /* its labels, where not empty, become the run's */
    /* Loading: with these PC_KEEP_ flags it also makes `detail`, with `watched` (or NULL) in it. */
    unsigned keep;
    pc_snapshot *watched, *detail;
    void *context;
    /* On the loop. It may free the task. */
    void (*done)(struct pc_task *task, pc_run *run);

    unsigned status; /* an HTTP status if it failed, or 0 */
    pc_error cause;  /* of the failure; or where an upload is cut */
    bool is_repeat, is_cut, has_replaced;
    bool is_also_watched; /* a watched file has the same rank */
    struct pc_task *next;
} pc_task;

/* What a worker has to itself while it works on a run. */
typedef struct {
    pc_task *tasks;
    pc_run_record record;
    bool exists, is_loaded, needs_sum, has_changed;
    pc_upload_set contents;
    pc_snapshot *watched, *made;
    pc_error failure; /* to load the run, or to sum it */
} pc_batch;

/* Cuts `argv` down to the program's name, unless `merge_options` keeps arguments. */
void pc_run_record_drop_arguments(pc_run_record *record, const pc_merge_options *merge_options);

/* Gives each task its outcome. A deletion comes alone. `store` may be NULL. */
void pc_batch_run(pc_batch *batch, pc_store *store, uint64_t body_limit);
