/* The table of subcommands, which includes every report of the registry. */
#pragma once

#include "cli/command.h"

/* These are false past the end, or if there is no such command. The first is the default one. */
bool pc_command_at(size_t index, pc_command *command);
bool pc_command_named(const char *name, pc_command *command);

/* A typo is a letter that is wrong, missing, extra, or swapped with the next. */
bool pc_is_within_one_typo(const char *a, const char *b);
/* The name of a command that is at most one typo away from `word`, or NULL. */
const char *pc_command_resembling(const char *word);
