#include "cli/help.h"

#include "cli/commands.h"
#include "mpi/library.h"

enum { HELP_COLUMN = 28 };

static void add_option(const pc_option *option, pc_buffer *out) {
    size_t start = out->len;
    if (option->letter)
        pc_buffer_printf(out, "  -%c, ", option->letter);
    pc_buffer_printf(out, "%s--%s %s", option->letter ? "" : "      ", option->name,
                     option->value ? option->value : "");
    int used = (int)(out->len - start);
    if (used >= HELP_COLUMN) {
        pc_buffer_add_byte(out, '\n');
        used = 0;
    }
    for (pc_bytes rest = pc_bytes_of(option->help); rest.len; used = 0) {
        pc_bytes line = pc_bytes_split(&rest, '\n');
        pc_buffer_printf(out, "%*s%.*s\n", HELP_COLUMN - used, "", PC_BYTES_ARGS(line));
    }
}

static void add_help(const pc_command *command, const pc_option_set *options, pc_buffer *out) {
    pc_buffer_add_text(out, "usage: profconcat ");
    pc_command_add_usage(command, out);
    pc_buffer_printf(out, "\n\n%s", command->description);
    for (size_t i = 0; i < options->len; i++) {
        if (pc_options_start_section(options, i))
            pc_buffer_printf(out, "\n%s:\n", options->items[i].title);
        add_option(options->items[i].option, out);
    }
    pc_command each;
    if (!pc_command_at(0, &each) || each.name != command->name)
        return;
    pc_buffer_add_text(out, "\nCommands, each with its own --help:\n");
    for (size_t i = 0; pc_command_at(i, &each); i++)
        pc_buffer_printf(out, "  %-11s %s\n", each.name, each.summary);
}

int pc_print_help(const pc_command *command) {
    pc_invocation call;
    pc_buffer text = {0};
    pc_error err;
    bool ok = pc_invocation_init(&call, command, &err);
    if (ok)
        add_help(command, &call.options, &text);
    pc_invocation_free(&call);
    return ok ? pc_command_write("-", &text) : (int)pc_job_fail(&err);
}

int pc_print_version(void) {
    pc_buffer text = {0};
    pc_buffer_add_text(&text, "profconcat " PC_VERSION "\nMPI library: ");
    pc_mpi_library_name(&text);
    pc_buffer_add_byte(&text, '\n');
    return pc_command_write("-", &text);
}
