#include "cli/suggest.h"

bool pc_is_one_slip_at_most(const char *a, const char *b) {
    for (; *a && *a == *b; a++)
        b++;
    if (!*a || !*b)
        return strlen(a) + strlen(b) <= 1;
    return strcmp(a + 1, b + 1) == 0 || strcmp(a + 1, b) == 0 || strcmp(a, b + 1) == 0 ||
           (a[0] == b[1] && a[1] == b[0] && strcmp(a + 2, b + 2) == 0);
}

const pc_command *pc_command_resembling(const char *word) {
    if (word[strspn(word, "abcdefghijklmnopqrstuvwxyz")])
        return NULL;
    const pc_command *command;
    for (size_t i = 0; (command = pc_command_at(i)); i++)
        if (pc_is_one_slip_at_most(word, command->name))
            break;
    return command;
}
