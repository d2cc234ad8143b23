#include "cli/network/completion.h"

#include "cli/commands.h"
#include "cli/network.h"
#include "cli/network/query.h"

/* The files of completion/, embedded by the build. */
extern const pc_bytes pc_completion_context, pc_completion_bash, pc_completion_zsh;

/* Ends a row, which is in single quotes. */
static void end_row(const char *help, pc_buffer *out) {
    for (const char *c = help; *c; c++) {
        if (*c == '\'')
            pc_buffer_add_text(out, "'\\''");
        else
            pc_buffer_add_byte(out, *c == '\n' ? ' ' : (uint8_t)*c);
    }
    pc_buffer_add_byte(out, '\'');
}

static void add_name_row(const char *name, const char *summary, pc_buffer *out) {
    pc_buffer_printf(out, "\n    '%s:", name);
    end_row(summary, out);
}

/* What completes an option's value: FILE, DIR, its choices, or - for nothing. */
static void add_offer(const pc_option *option, pc_buffer *out) {
    const char *value = option->value;
    size_t start = out->len;
    if (option->choices)
        pc_buffer_add_text(out, option->choices);
    else if (strcmp(value, "FILE") == 0 || strcmp(value, "PATTERN") == 0)
        pc_buffer_add_text(out, "FILE");
    else if (strcmp(value, "DIR") == 0)
        pc_buffer_add_text(out, "DIR");
    for (pc_bytes rest = pc_bytes_of(strchr(value, '|') ? value : ""); rest.len;) {
        pc_bytes choice = pc_bytes_split(&rest, '|');
        if (choice.data[0] >= 'a' && choice.data[0] <= 'z')
            pc_buffer_printf(out, "%s%.*s", out->len > start ? " " : "", PC_BYTES_ARGS(choice));
    }
    if (out->len == start)
        pc_buffer_add_byte(out, '-');
}

static void add_option_row(const pc_option *option, bool is_short, pc_buffer *out) {
    if (is_short)
        pc_buffer_printf(out, "\n    '-%c:", option->letter);
    else
        pc_buffer_printf(out, "\n    '--%s:", option->name);
    if (option->value)
        add_offer(option, out);
    pc_buffer_add_byte(out, ':');
    end_row(option->help, out);
}

static bool add_options_case(const pc_command *command, pc_buffer *out, pc_error *err) {
    pc_invocation call;
    bool ok = pc_invocation_init(&call, command, err);
    pc_buffer_printf(out, "  'options %s') rows+=(", command->name);
    for (size_t i = 0; i < call.options.len; i++) {
        const pc_option *option = call.options.items[i].option;
        add_option_row(option, false, out);
        if (option->letter)
            add_option_row(option, true, out);
    }
    pc_buffer_add_text(out, "\n    '--help::describe the command') ;;\n");
    pc_invocation_free(&call);
    return ok;
}

static bool add_table(pc_buffer *out, pc_error *err) {
    pc_buffer_add_text(
        out, "# Adds to `rows`: NAME:SUMMARY for each command or question, or NAME:VALUE:HELP for\n"
             "# each option. VALUE is empty for a flag, else FILE, DIR, the choices, or - for any "
             "text.\n_profconcat_rows() {\n  case $* in\n");
    pc_command command;
    for (size_t i = 0; pc_command_at(i, &command); i++)
        if (!add_options_case(&command, out, err))
            return false;
    pc_buffer_add_text(out, "  'commands') rows+=(");
    for (size_t i = 0; pc_command_at(i, &command); i++)
        add_name_row(command.name, command.summary, out);
    pc_buffer_add_text(out, ") ;;\n  'questions') rows+=(");
    const pc_report *report;
    for (size_t i = 0; (report = pc_report_at(i, false)); i++)
        add_name_row(report->name, report->summary, out);
    for (const pc_query_word *word = pc_query_words; word->word; word++)
        add_name_row(word->word, word->summary, out);
    pc_buffer_add_text(out, ") ;;\n  'topics') rows+=(");
    add_offer(&(pc_option){.value = pc_command_describe.operands}, out);
    pc_buffer_add_text(out, ") ;;\n  esac\n}\n\n");
    return true;
}

bool pc_completion_write(bool for_zsh, pc_buffer *out, pc_error *err) {
    if (for_zsh)
        pc_buffer_add_text(out, "#compdef profconcat\n\n");
    if (!add_table(out, err))
        return false;
    pc_buffer_add_bytes(out, pc_completion_context);
    pc_buffer_add_byte(out, '\n');
    pc_buffer_add_bytes(out, for_zsh ? pc_completion_zsh : pc_completion_bash);
    return true;
}
