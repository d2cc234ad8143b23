/* Decides when this process's writer starts and ends.
 *
 * A rank's first process always has a file. Its descendants get one each, but only once they have
 * something to tell, so that the commands of a wrapper script leave none. */
#pragma once

#include "writer/native/snapshot.h"

/* Calls pc_process_start once. no_sampler.c and preload/init.c each have their own. */
void pc_recorder_start(void);

/* `sampler` may be NULL. */
void pc_process_start(const pc_sampling *sampler);
/* False before the start, and in a child that shares or copied our memory unseen, as by vfork. */
bool pc_process_is_ours(void);
/* Dumps on the calling thread, which is at `node` of the CCT unless that is PC_NONE. With
 * `is_last`, it also waits for the push. */
bool pc_process_dump(bool is_last, uint32_t node);
/* Has the final dump written, and waits a limited time for it. Safe in a signal handler. */
void pc_process_end(void);
/* The same, but the dump is not marked as final. */
void pc_process_fail(void);
/* The same before an exec, unless this program is a wrapper that has done no work to speak of and
 * so leaves the name of its dump to the next. Says whether it dumped. */
bool pc_process_dump_before_exec(void);
/* After such a dump and an exec that failed: the dump is no longer final. Keeps errno. */
void pc_process_resume_after_exec(void);

/* The number in an environment variable, or `fallback` with a warning if it is out of range. */
double pc_process_setting(const char *variable, double least, double most, double fallback);
