/* Catches a command that is mistyped or misplaced. Taken for an input of the default command, it
 * would make the last word an output, and replace what `diff` was meant to read. */
#pragma once

#include "cli/command.h"

/* A slip is a letter that is wrong, missing, extra, or swapped with the next. */
bool pc_is_one_slip_at_most(const char *a, const char *b);
/* The command whose name is at most one slip of the fingers away from `word`, or NULL. */
const pc_command *pc_command_resembling(const char *word);
