/* Carries out the requests to save the outputs, to forget the files, and to stop. Each request
 * first has all processes look at their files, so that it covers what was there when it was made.
 */
#pragma once

#include "daemon/http/server.h"
#include "daemon/live/watcher.h"
#include "daemon/runs/registry.h"

typedef enum { PC_CONTROL_DUMP, PC_CONTROL_CLEAR, PC_CONTROL_STOP } pc_control_kind;

typedef struct {
    pc_control_kind kind;
    pc_request *request;      /* to answer, or NULL */
    uint64_t sequence, epoch; /* that it waits for */
    double deadline;
    bool has_looked, is_being_saved;
    bool missed_some; /* a process was silent during its look */
    pc_error failure; /* why the sum lacks what it waited for */
} pc_control_request;

/* Answers a request. An outcome of PC_ERR_EMPTY means that there was nothing to write. */
typedef void pc_control_answer(pc_request *request, pc_control_kind kind, const pc_error *outcome);

typedef struct {
    pc_work work;
    pc_commit *commit; /* only a save changes it */
    pc_watch *watch;   /* whose loop and clock it uses */
    pc_runs *runs;
    double save_every;
    pc_control_answer *answer;

    pc_work_queue queue;
    PC_VECTOR(pc_control_request) requests;
    bool is_dirty, is_saving, has_saved;
    double next_save;
    pc_snapshot *saving;
    pc_error outcome;

    _Atomic bool is_stopping; /* the threads that render read it too */
    double end_deadline;      /* not 0 once the last save is done */
    bool has_failed, must_abort;
} pc_lifecycle;

/* The watch must have started. The caller frees `requests.items` in the end. */
void pc_lifecycle_init(pc_lifecycle *lifecycle, pc_commit *commit, pc_watch *watch, pc_runs *runs,
                       double save_every, pc_control_answer *answer);
/* `request` may be NULL. It is answered at once, with PC_ERR_LIMIT, if it cannot be taken. */
void pc_lifecycle_request(pc_lifecycle *lifecycle, pc_control_kind kind, pc_request *request);
/* Call it whenever something may have changed. True once a stop has been carried out. */
bool pc_lifecycle_advance(pc_lifecycle *lifecycle);
/* Adds a printable line on what is wrong with the default run's sum, if anything is. */
void pc_lifecycle_add_warning(const pc_lifecycle *lifecycle, pc_buffer *out);
