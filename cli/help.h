/* Prints --help and --version. Both functions return the exit status. */
#pragma once

#include "cli/command.h"

int pc_print_help(const pc_command *command);
int pc_print_version(void);
