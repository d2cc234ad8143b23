/* What is asked of the daemon as a whole: to save its outputs, to forget, and to stop. Each first
 * has all processes look at their files, so that it covers what was there when it was asked. */
#pragma once

#include "daemon/http/server.h"
#include "daemon/runs/snapshot.h"
#include "daemon/work_queue.h"
#include "job/output/commit.h"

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

typedef struct {
    pc_work work;
    struct pc_server *server;
    const pc_commit *commit; /* for its topology and job */
    pc_work_queue lane;
    PC_VECTOR(pc_control_request) wishes;

    bool is_dirty, is_saving, has_saved;
    bool has_warned; /* of repeated ranks */
    double next_save;
    pc_snapshot *saving;
    pc_error outcome;

    bool is_stopping;
    double end_deadline; /* not 0 once the last save is done */
    bool has_failed, must_abort;
} pc_lifecycle;

void pc_lifecycle_init(pc_lifecycle *control, struct pc_server *server, const pc_commit *commit);
void pc_lifecycle_request(pc_lifecycle *control, pc_control_kind kind, pc_request *request);
/* Adds a printable line on what is wrong with the default run's sum, if anything is. */
void pc_lifecycle_add_warning(const pc_lifecycle *control, pc_buffer *out);
/* Call it whenever something may have changed. It stops the loop in the end. */
void pc_lifecycle_advance(pc_lifecycle *control);
