/* The record that lets --remove be killed at any point.
 *
 * Before a new output is put in place, a dot-file beside it is synced that has the output's hash
 * and the inputs in it. If a later run finds an output with that hash, those inputs are in it and
 * must go. If not, the run died before the rename and they must be read again. */
#pragma once

#include "base/atomic_file.h"
#include "job/input/candidate.h"
#include "job/output/remove_inputs.h"

/* A zeroed journal may be freed. The caller holds the output's lock throughout. */
typedef struct {
    pc_path path;
    uint64_t output_hash;
    pc_removal_items open; /* files that may still exist, and must not be read (again) */
    /* The run that wrote the output did not finish. The output may be the only copy of its inputs,
     * so this run must add to it, not replace it. */
    bool resumes;
    bool exists;
    pc_arena arena;
} pc_journal;

void pc_journal_free(pc_journal *journal);

/* Opens the journal of `output`, and does the removals that an earlier run left undone. */
bool pc_journal_open(pc_journal *journal, const char *output, pc_topology *topology,
                     pc_warnings *warnings, pc_error *err);
/* Sets the history of the files that are in the output though they were not removed, and of those
 * that the run left out. They have been probed thoroughly. True if the output has the data of some
 * file that was spared. */
bool pc_journal_mark(const pc_journal *journal, pc_candidates *files);
/* Records `removals` for the closed file `written`, which is about to become the output, and adds
 * them to the open ones. */
bool pc_journal_prepare(pc_journal *journal, const char *written, const pc_removal_items *removals,
                        pc_error *err);
/* Ends the run's record, once the open removals have been through pc_remove_inputs. */
bool pc_journal_close(pc_journal *journal, pc_error *err);
