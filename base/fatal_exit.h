/* Cleans up before a process ends by force, as at a timeout, when no exit handler runs. */
#pragma once

/* Sets the one function that removes temporary files. It may run on any thread. */
void pc_fatal_exit_set_cleanup(void (*function)(void));
/* Runs that function, and gives the reader of standard error a few seconds to take what was logged.
 */
void pc_fatal_exit_prepare(void);
