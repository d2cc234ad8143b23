#include "cli/network/client_options.h"

bool pc_client_parse(const pc_command *command, char **args, const pc_option_group *groups,
                     size_t count, pc_texts *words, int *status) {
    bool wants_help = false;
    pc_error err;
    if (!pc_options_parse(args, groups, count, words, &wants_help, &err)) {
        *status = pc_command_misuse(command, "%s", err.text);
        return false;
    }
    if (wants_help)
        *status = pc_command_help(command, groups, count);
    return !wants_help;
}
