/* The one command behind every report of the registry, and the parts of it that `query` shares. */
#pragma once

#include "cli/command.h"

pc_command pc_report_command(const pc_report *report);

/* Makes the invocation's request, and adds the report's options and those for reading. */
bool pc_report_command_declare(pc_invocation *call, const pc_report *report, pc_error *err);
/* Takes the REGEX off the operands if the report has one, and finishes the request for this
 * terminal or the output file. */
bool pc_report_command_finish(pc_invocation *call, pc_error *err);
/* Writes a finished report and frees `content`. Returns the exit status. */
int pc_report_command_write(const pc_report_request *request, pc_buffer *content);
/* Logs a report's note as what `status` makes it: an error, a warning or a mere note. */
void pc_report_command_log(const pc_invocation *call, int status, const char *note);
