#include "cli/commands.h"

#include "cli/network.h"
#include "cli/report_command.h"

extern const pc_command pc_command_merge, pc_command_run;

/* The reports stand between these two lists. */
static const pc_command *const first[] = {&pc_command_merge, &pc_command_run, &pc_command_view};
static const pc_command *const last[] = {&pc_command_serve, &pc_command_query, &pc_command_push,
                                         &pc_command_describe};

bool pc_command_at(size_t index, pc_command *command) {
    size_t reports = 0;
    while (pc_report_at(reports, false))
        reports++;
    size_t last_start = PC_COUNT(first) + reports;
    if (index < PC_COUNT(first))
        *command = *first[index];
    else if (index < last_start)
        *command = pc_report_command(pc_report_at(index - PC_COUNT(first), false));
    else if (index - last_start < PC_COUNT(last))
        *command = *last[index - last_start];
    else
        return false;
    return true;
}

bool pc_command_named(const char *name, pc_command *command) {
    for (size_t i = 0; pc_command_at(i, command); i++)
        if (strcmp(name, command->name) == 0)
            return true;
    return false;
}

bool pc_is_within_one_typo(const char *a, const char *b) {
    for (; *a && *a == *b; a++)
        b++;
    if (!*a || !*b)
        return strlen(a) + strlen(b) <= 1;
    return strcmp(a + 1, b + 1) == 0 || strcmp(a + 1, b) == 0 || strcmp(a, b + 1) == 0 ||
           (a[0] == b[1] && a[1] == b[0] && strcmp(a + 2, b + 2) == 0);
}

const char *pc_command_resembling(const char *word) {
    if (word[strspn(word, "abcdefghijklmnopqrstuvwxyz")])
        return NULL;
    pc_command command;
    for (size_t i = 0; pc_command_at(i, &command); i++)
        if (pc_is_within_one_typo(word, command.name))
            return command.name;
    return NULL;
}
