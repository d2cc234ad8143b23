/* The command `run`, which starts a program with the sampler preloaded. */
#pragma once

#include "cli/command.h"

/* Unlike the other commands it runs on every rank, and takes no topology: the program needs the
 * launcher's one MPI_Init for itself. */
extern const pc_command pc_command_run;
