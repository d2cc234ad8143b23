/* Finds the program's name in a command line, whose arguments may hold secrets. */
#pragma once

#include "base/bytes.h"

/* The part of `command` that names the program: "app.py" of "python -u app.py --password=x". */
pc_bytes pc_command_program(pc_bytes command);
/* Whether a profile's description reads as a command line, and not as a title. */
bool pc_is_command_line(pc_bytes description);
