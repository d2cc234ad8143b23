/* Parses the command line. It does not use getopt_long, which takes abbreviations that a later
 * option would make ambiguous. */
#pragma once

#include "cli/command.h"

/* `args` follows the program's name, and ends in NULL. A first word that is no command starts a
 * merge. Mistakes are left in the invocation for rank 0 to report; the caller frees it. */
void pc_arguments_parse(char **args, pc_invocation *call);
