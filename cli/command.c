#include "cli/command.h"

#include "base/atomic_file.h"
#include "base/log.h"
#include "cli/input_options.h"

enum { GROUPS_MAX = 12 };

int pc_command_misuse(const pc_command *command, const char *format, ...) {
    pc_buffer text = {0};
    va_list args;
    va_start(args, format);
    pc_buffer_vprintf(&text, format, args);
    va_end(args);
    pc_log_error("%s (usage: profconcat %s; see --help)", pc_buffer_text(&text), command->usage);
    pc_buffer_free(&text);
    return PC_EXIT_USAGE;
}

int pc_command_print(pc_buffer *text) {
    pc_new_file out;
    pc_error err;
    bool ok = pc_new_file_open(&out, "-", false, &err) && pc_buffer_finish(text, &err);
    if (ok)
        pc_buffer_add_bytes(&out.out, pc_buffer_bytes(text));
    ok = ok && pc_new_file_close(&out, &err);
    pc_new_file_discard(&out);
    pc_buffer_free(text);
    return ok ? PC_EXIT_OK : (int)pc_job_fail(&err);
}

int pc_command_help(const pc_command *command, const pc_option_group *groups, size_t count) {
    pc_buffer text = {0};
    pc_buffer_printf(&text, "usage: profconcat %s\n\n%s", command->usage, command->description);
    pc_options_describe(groups, count, &text);
    if (command == pc_command_at(0)) {
        pc_buffer_add_text(&text, "\nCommands, each with its own --help:\n");
        for (size_t i = 0; pc_command_at(i); i++)
            pc_buffer_printf(&text, "  %-11s %s\n", pc_command_at(i)->name,
                             pc_command_at(i)->summary);
    }
    return pc_command_print(&text);
}

bool pc_command_parse(const pc_command *command, char **args, const pc_option_group *own,
                      size_t own_count, pc_merge_options *job, int *status) {
    pc_launch_options launch = {0}; /* main() has acted on them already */
    pc_option_group groups[GROUPS_MAX];
    size_t count = 0;
    for (; count < own_count; count++)
        groups[count] = own[count];
    groups[count++] = (pc_option_group){"Reading", pc_input_options, job};
    groups[count++] = (pc_option_group){"Running", pc_running_options, job};
    groups[count++] = (pc_option_group){NULL, pc_launcher_options, &launch};
    bool wants_help = false;
    pc_error err;
    if (!pc_options_parse(args, groups, count, &job->inputs, &wants_help, &err))
        *status = err.code == PC_ERR_USAGE ? pc_command_misuse(command, "%s", err.text)
                                           : (int)pc_job_fail(&err);
    else if (wants_help)
        *status = pc_command_help(command, groups, count);
    else
        return true;
    return false;
}
