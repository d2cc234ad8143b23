/* Writes man pages from the tables of commands and options. */
#pragma once

#include "cli/command.h"

/* The page of `command`, or for NULL that of the program as a whole. */
bool pc_man_page_write(const pc_command *command, pc_buffer *out, pc_error *err);
