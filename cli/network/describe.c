/* The command `describe`, which the build runs to make the man pages and the completion scripts. */
#include "cli/commands.h"
#include "cli/network.h"
#include "cli/network/completion.h"
#include "cli/network/man_pages.h"
#include "cli/network/options_page.h"
#include "daemon/api/openapi.h"

static const pc_option options[] = {
    {"output", 'o', "FILE", pc_parse_text, 0,
     "the file to write (default: standard output); for\nman, the directory for all pages"},
    {0},
};

static int write_man_page(const char *directory, const pc_command *command) {
    pc_buffer path = {0};
    pc_buffer page = {0};
    pc_error err;
    if (directory)
        pc_buffer_printf(&path, "%s/profconcat%s%s.1", directory, command ? "-" : "",
                         command ? command->name : "");
    const char *name = directory ? pc_buffer_text(&path) : "-";
    bool ok = pc_buffer_finish(&path, &err) && pc_man_page_write(command, &page, &err);
    int status = ok ? pc_command_write(name, &page) : (int)pc_job_fail(&err);
    pc_buffer_free(&path);
    pc_buffer_free(&page);
    return status;
}

static int write_man_pages(const char *directory) {
    int status = write_man_page(directory, NULL);
    pc_command command;
    for (size_t i = 0; directory && status == PC_EXIT_OK && pc_command_at(i, &command); i++)
        status = write_man_page(directory, &command);
    return status;
}

enum { MAN, BASH, ZSH, OPENAPI, OPTIONS };

static bool write_text(unsigned what, pc_buffer *text, pc_error *err) {
    if (what == OPENAPI)
        return pc_openapi_write(text, err);
    if (what == OPTIONS)
        return pc_options_page_write(text, err);
    return pc_completion_write(what == ZSH, text, err);
}

static int run(pc_invocation *call) {
    const char *output = *(const char **)call->settings;
    const pc_texts *words = &call->job.inputs;
    unsigned what;
    pc_error err;
    if (words->len != 1)
        return pc_command_misuse(&call->command, "give exactly one thing to describe");
    if (!pc_parse_choice(words->items[0], "man bash zsh openapi options", &what, &err))
        return pc_command_fail(&call->command, &err);
    if (what == MAN)
        return write_man_pages(output);
    pc_buffer text = {0};
    if (write_text(what, &text, &err))
        return pc_command_write(output ? output : "-", &text);
    pc_buffer_free(&text);
    return (int)pc_job_fail(&err);
}

const pc_command pc_command_describe = {
    .name = "describe",
    .summary = PC_DESCRIBE_SUMMARY,
    .operands = "man|bash|zsh|openapi|options",
    .description =
        "Prints the man pages, a shell's completion script, the daemon's OpenAPI file or\n"
        "the manual's list of options. All are generated from the commands' own tables.\n"
        "\n"
        "Example:\n"
        "  profconcat describe openapi -o openapi.json\n",
    .settings_size = sizeof(const char *),
    .options = options,
    .run = run,
    .never_starts_mpi = true,
};
