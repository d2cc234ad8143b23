/* The table of subcommands. */
#include "cli/command.h"

#include "cli/network.h"
#include "cli/run.h"
#include "mpi/init.h"

#include <unistd.h>

extern const pc_command pc_command_merge, pc_command_top, pc_command_callers, pc_command_callees,
    pc_command_lines, pc_command_stacks, pc_command_tree, pc_command_total, pc_command_flame,
    pc_command_imbalance, pc_command_diff, pc_command_ranks, pc_command_info, pc_command_memory;

static const pc_command *const commands[] = {
    &pc_command_merge,  &pc_command_run,     &pc_command_view,    &pc_command_imbalance,
    &pc_command_top,    &pc_command_callers, &pc_command_callees, &pc_command_lines,
    &pc_command_stacks, &pc_command_tree,    &pc_command_total,   &pc_command_flame,
    &pc_command_diff,   &pc_command_memory,  &pc_command_ranks,   &pc_command_info,
    &pc_command_serve,  &pc_command_query,   &pc_command_push,
};

const pc_command *pc_command_at(size_t index) {
    return index < PC_COUNT(commands) ? commands[index] : NULL;
}

const pc_command *pc_command_named(const char *name) {
    for (size_t i = 0; i < PC_COUNT(commands); i++)
        if (strcmp(name, commands[i]->name) == 0)
            return commands[i];
    return NULL;
}

static int print_version(void) {
    pc_buffer text = {0};
    pc_buffer_add_text(&text, "profconcat " PC_VERSION "\nMPI library: ");
    pc_mpi_session_library(&text);
    pc_buffer_add_byte(&text, '\n');
    return pc_command_print(&text);
}

int pc_command_dispatch(pc_topology *topology, char **args) {
    const char *first = args[0] ? args[0] : "";
    for (char **arg = args; *arg && strcmp(*arg, "--") != 0; arg++)
        if (strcmp(*arg, "--version") == 0)
            return print_version();
    if (strcmp(first, "help") == 0 && access(first, F_OK) != 0) {
        const pc_command *topic = args[1] ? pc_command_named(args[1]) : NULL;
        topic = topic ? topic : &pc_command_merge;
        return topic->run(topic, topology, (char *[]){"--help", NULL});
    }
    const pc_command *command = pc_command_named(first);
    if (command)
        return command->run(command, topology, args + 1);
    return pc_command_merge.run(&pc_command_merge, topology, args);
}
