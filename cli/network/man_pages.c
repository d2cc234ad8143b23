#include "cli/network/man_pages.h"

#include "cli/commands.h"

#include <ctype.h>

static void add_escaped(pc_bytes text, pc_buffer *out) {
    static const char *const escapes[UINT8_MAX + 1] = {
        ['\\'] = "\\e",  ['-'] = "\\-",   ['\''] = "\\(aq",
        ['`'] = "\\(ga", ['^'] = "\\(ha", ['~'] = "\\(ti"};
    if (pc_bytes_starts(text, "."))
        pc_buffer_add_text(out, "\\&");
    for (size_t i = 0; i < text.len; i++) {
        if (escapes[text.data[i]])
            pc_buffer_add_text(out, escapes[text.data[i]]);
        else
            pc_buffer_add_byte(out, text.data[i]);
    }
}

/* Text to be filled. mandoc wants short input lines, and escapes make them longer. */
static void add_text(pc_bytes text, pc_buffer *out) {
    enum { FULL_LINE = 50 };
    while (text.len) {
        size_t start = out->len;
        for (pc_bytes line = pc_bytes_split(&text, '\n'); line.len;) {
            add_escaped(pc_bytes_split(&line, ' '), out);
            bool ends = !line.len || out->len - start > FULL_LINE;
            pc_buffer_add_byte(out, ends ? '\n' : ' ');
            start = ends ? out->len : start;
        }
    }
}

/* Indented lines, which are examples and lists, keep their layout. */
static void add_description(const char *description, pc_buffer *out) {
    bool is_verbatim = false;
    bool needs_break = false;
    pc_buffer_add_text(out, ".SH DESCRIPTION\n");
    for (pc_bytes rest = pc_bytes_of(description); rest.len || is_verbatim;) {
        pc_bytes line = pc_bytes_split(&rest, '\n');
        bool is_indented = pc_bytes_starts(line, "  ");
        if (is_verbatim && !is_indented)
            pc_buffer_add_text(out, ".EE\n.RE\n");
        if (needs_break && line.len)
            pc_buffer_add_text(out, ".PP\n");
        if (is_indented && !is_verbatim)
            pc_buffer_add_text(out, ".RS 4\n.EX\n");
        is_verbatim = is_indented;
        needs_break = !line.len;
        if (is_indented) {
            add_escaped(pc_bytes_slice(line, 2, line.len), out);
            pc_buffer_add_byte(out, '\n');
        } else {
            add_text(line, out);
        }
    }
}

static void add_options(const pc_option_set *options, pc_buffer *out) {
    pc_buffer_add_text(out, ".SH OPTIONS\n");
    for (size_t i = 0; i < options->len; i++) {
        const pc_option *option = options->items[i].option;
        if (pc_options_start_section(options, i) && strcmp(options->items[i].title, "Options") != 0)
            pc_buffer_printf(out, ".SS %s\n", options->items[i].title);
        pc_buffer_add_text(out, ".TP\n");
        if (option->letter)
            pc_buffer_printf(out, "\\fB\\-%c\\fR, ", option->letter);
        pc_buffer_add_text(out, "\\fB\\-\\-");
        add_escaped(pc_bytes_of(option->name), out);
        if (option->value) {
            pc_buffer_add_text(out, "\\fR \\fI");
            add_escaped(pc_bytes_of(option->value), out);
        }
        pc_buffer_add_text(out, "\\fR\n");
        add_text(pc_bytes_of(option->help), out);
    }
}

/* `name` is empty for the program as a whole. */
static void add_head(const char *name, const char *summary, pc_buffer *out) {
    pc_buffer_printf(out, ".TH PROFCONCAT%s", *name ? "-" : "");
    for (const char *letter = name; *letter; letter++)
        pc_buffer_add_byte(out, (uint8_t)toupper(*letter));
    pc_buffer_add_text(out, " 1 " PC_BUILD_DATE " \"profconcat " PC_VERSION "\" \"User Commands\"\n"
                            ".nh\n.ad l\n"); /* a hyphenated option cannot be searched for */
    pc_buffer_printf(out, ".SH NAME\nprofconcat%s%s \\- ", *name ? "\\-" : "", name);
    add_escaped(pc_bytes_of(summary), out);
    pc_buffer_add_text(out, "\n.SH SYNOPSIS\n.B profconcat\n");
}

static void add_main_page(pc_buffer *out) {
    pc_command command;
    pc_command_at(0, &command);
    add_head("", "add up the profiles of all ranks of an MPI job", out);
    pc_buffer_printf(out, "[OPTIONS] %s\n.br\n.B profconcat\nCOMMAND [OPTIONS] ...\n",
                     command.operands);
    add_description(command.description, out);
    pc_buffer_add_text(out, ".SH COMMANDS\nEach has a page with its options.\n"
                            "A first word that is no command starts a merge.\n");
    for (size_t i = 0; pc_command_at(i, &command); i++) {
        pc_buffer_printf(out, ".TP\n.BR profconcat\\-%s (1)\n", command.name);
        add_text(pc_bytes_of(command.summary), out);
    }
    pc_buffer_add_text(out, ".SH SEE ALSO\n.BR mpirun (1),\nand the manual in\n"
                            ".I share/doc/profconcat\nunder the prefix of the installation.\n");
}

static void add_command_page(const pc_invocation *call, pc_buffer *out) {
    pc_buffer usage = {0};
    pc_command_add_usage(&call->command, &usage);
    add_head(call->command.name, call->command.summary, out);
    add_text(pc_buffer_bytes(&usage), out);
    pc_scratch_free(&usage, out);
    add_description(call->command.description, out);
    add_options(&call->options, out);
    pc_buffer_add_text(out, ".SH SEE ALSO\n.BR profconcat (1)\n");
}

bool pc_man_page_write(const pc_command *command, pc_buffer *out, pc_error *err) {
    if (!command) {
        add_main_page(out);
        return true;
    }
    pc_invocation call;
    bool ok = pc_invocation_init(&call, command, err);
    if (ok)
        add_command_page(&call, out);
    pc_invocation_free(&call);
    return ok;
}
