/* The commands that tell work from waiting. */
#pragma once

#include "cli/report_command.h"

/* Does a whole command that takes --wait. The renderer's options are a pc_wait_rules. */
int pc_wait_report_run(pc_renderer *render, const pc_command *command, pc_topology *topology,
                       char **args);
