/* The options of every command that reads profiles. */
#pragma once

#include "cli/options.h"

/* These fill a pc_merge_options. */
extern const pc_option pc_input_options[], pc_running_options[];

/* What every process must know before it starts MPI. */
typedef struct {
    bool no_mpi;
    double timeout; /* negative if not given */
} pc_launch_options;

extern const pc_option pc_launcher_options[];

/* Picks them out of a whole command line. Mistakes are left for rank 0's full parse to report. */
pc_launch_options pc_launch_options_scan(char **args);
