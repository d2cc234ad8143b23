#include "cli/network/options_page.h"

#include "cli/commands.h"

static const char introduction[] =
    "# Options\n"
    "\n"
    "<!-- Do not edit. Run: profconcat describe options -o docs/options.md -->\n"
    "\n"
    "This page lists the options of every command, as `profconcat COMMAND --help` does. Those of\n"
    "`python -m profconcat` are in [Python jobs](python.md).\n"
    "\n"
    "## Common options\n"
    "\n"
    "The commands that read profiles take these.\n";

static const char table_head[] = "\n| option | effect |\n|---|---|\n";

/* Adds text to a table's cell, with a backslash before each of the `special` characters. */
static void add_cell_text(const char *text, const char *special, pc_buffer *out) {
    for (const char *c = text; *c; c++) {
        if (strchr(special, *c))
            pc_buffer_add_byte(out, '\\');
        pc_buffer_add_byte(out, *c == '\n' ? ' ' : (uint8_t)*c);
    }
}

static void add_row(const pc_option *option, pc_buffer *out) {
    pc_buffer_add_text(out, "| ");
    if (option->letter)
        pc_buffer_printf(out, "`-%c`, ", option->letter);
    pc_buffer_printf(out, "`--%s", option->name);
    if (option->value) {
        pc_buffer_add_byte(out, ' ');
        add_cell_text(option->value, "|", out);
    }
    pc_buffer_add_text(out, "` | ");
    add_cell_text(option->help, "|*<", out);
    pc_buffer_add_text(out, " |\n");
}

static bool has_option(const pc_option_set *set, const pc_option *option) {
    for (size_t i = 0; i < set->len; i++)
        if (set->items[i].option == option)
            return true;
    return false;
}

static bool has_all(const pc_option_set *set, const pc_option_set *wanted) {
    for (size_t i = 0; i < wanted->len; i++)
        if (!has_option(set, wanted->items[i].option))
            return false;
    return true;
}

static void add_command(const pc_invocation *call, const pc_option_set *common, pc_buffer *out) {
    const pc_command *command = &call->command;
    bool takes_common = has_all(&call->options, common);
    pc_buffer_printf(out, "\n## %s\n\n```text\nprofconcat ", command->name);
    pc_command_add_usage(command, out);
    pc_buffer_printf(out, "\n```\n\nSummary: %s.%s\n%s", command->summary,
                     takes_common ? " It also takes the [common options](#common-options)." : "",
                     table_head);
    for (size_t i = 0; i < call->options.len; i++) {
        const pc_option *option = call->options.items[i].option;
        if (!takes_common || !has_option(common, option))
            add_row(option, out);
    }
}

bool pc_options_page_write(pc_buffer *out, pc_error *err) {
    pc_invocation common = {0};
    pc_invocation_add_reading(&common);
    pc_buffer_add_text(out, introduction);
    pc_buffer_add_text(out, table_head);
    for (size_t i = 0; i < common.options.len; i++)
        add_row(common.options.items[i].option, out);
    bool ok = true;
    pc_command command;
    for (size_t i = 0; ok && pc_command_at(i, &command); i++) {
        pc_invocation call;
        ok = pc_invocation_init(&call, &command, err);
        if (ok)
            add_command(&call, &common.options, out);
        pc_invocation_free(&call);
    }
    return ok;
}
