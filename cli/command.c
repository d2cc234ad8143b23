#include "cli/command.h"

#include "base/atomic_file.h"
#include "base/log.h"

#define CALL(field) offsetof(pc_invocation, field)

static const pc_option launcher_options[] = {
    {"no-mpi", 0, NULL, pc_parse_flag, CALL(no_mpi), "do not use MPI, even under a launcher",
     PC_COMMAND_ONLY},
    {"timeout", 0, "SECONDS", pc_parse_seconds, CALL(timeout),
     "give up on a step after this long, and name the MPI\nranks that do not answer (default 3600 "
     "under MPI; 0\nfor never)",
     PC_COMMAND_ONLY},
    {0},
};

/* So that a script may give the flag to any command. */
static const pc_option no_mpi_options[] = {
    {"no-mpi", 0, NULL, pc_parse_flag, CALL(no_mpi),
     "has no effect, since this command never uses MPI"},
    {0},
};

bool pc_invocation_init(pc_invocation *call, const pc_command *command, pc_error *err) {
    *call = (pc_invocation){*command, .no_mpi = command->never_starts_mpi, .timeout = -1};
    call->settings = calloc(1, PC_MAX(command->settings_size, 1));
    if (!call->settings)
        return pc_fail_nomem(err);
    pc_options_add(&call->options, "Options", command->options, call->settings);
    if (command->declare && !command->declare(call, err))
        return false;
    if (command->never_starts_mpi)
        pc_options_add(&call->options, "Options", no_mpi_options, call);
    return true;
}

void pc_invocation_free(pc_invocation *call) {
    if (call->settings && call->command.free_settings)
        call->command.free_settings(call->settings);
    free(call->settings);
    free(call->given.items);
    pc_merge_options_free(&call->job);
    pc_report_request_free(&call->request);
}

void pc_invocation_add_reading(pc_invocation *call) {
    pc_options_add(&call->options, "Reading", pc_input_options, &call->job);
    pc_options_add(&call->options, "Running", pc_running_options, &call->job);
    pc_options_add(&call->options, NULL, launcher_options, call);
}

void pc_command_add_usage(const pc_command *command, pc_buffer *out) {
    bool is_default = strcmp(command->name, "merge") == 0;
    pc_buffer_printf(out, is_default ? "[%s] [OPTIONS] %s" : "%s [OPTIONS] %s", command->name,
                     command->operands);
}

int pc_command_misuse(const pc_command *command, const char *format, ...) {
    pc_buffer text = {0};
    va_list args;
    va_start(args, format);
    pc_buffer_vprintf(&text, format, args);
    va_end(args);
    pc_buffer_add_text(&text, " (usage: profconcat ");
    pc_command_add_usage(command, &text);
    pc_log_error("%s; see --help)", pc_message_part(&text));
    pc_buffer_free(&text);
    return PC_EXIT_USAGE;
}

int pc_command_fail(const pc_command *command, const pc_error *err) {
    if (err->code == PC_ERR_USAGE)
        return pc_command_misuse(command, "%s", err->text);
    return (int)pc_job_fail(err);
}

static bool write_whole(const char *path, pc_bytes content, pc_error *err) {
    pc_new_file file;
    bool ok = pc_new_file_open(&file, path, false, err);
    if (ok) {
        pc_buffer_add_bytes(&file.out, content);
        ok = pc_new_file_close(&file, err) && pc_new_file_publish(&file, err);
    }
    pc_new_file_discard(&file);
    return ok;
}

int pc_command_write(const char *path, pc_buffer *text) {
    pc_error err;
    bool ok = pc_buffer_finish(text, &err) && write_whole(path, pc_buffer_bytes(text), &err);
    pc_buffer_free(text);
    return ok ? PC_EXIT_OK : (int)pc_job_fail(&err);
}
