/* The first binary's part of cli/network.h. */
#include "base/log.h"
#include "cli/install_paths.h"
#include "cli/network.h"
#include "mpi/init.h"

#include <unistd.h>

static const char absence[] =
    "cannot run " PC_NETWORK_NAME ", which does all that needs the network; it belongs "
    "in " PC_PARTS_FOLDER ", counted from the folder of this program";

static int explain_absence(const pc_command *command, pc_topology *topology, char **args) {
    (void)command;
    (void)topology;
    (void)args;
    pc_log_error("%s", absence);
    return PC_EXIT_FAILED;
}

const pc_command pc_command_view = {"view", PC_VIEW_SUMMARY, .run = explain_absence};
const pc_command pc_command_serve = {"serve", PC_SERVE_SUMMARY, .run = explain_absence};
const pc_command pc_command_query = {"query", PC_QUERY_SUMMARY, .run = explain_absence};
const pc_command pc_command_push = {"push", PC_PUSH_SUMMARY, .run = explain_absence};

/* The options are not parsed yet, so a URL may turn out to be the text of one. */
static bool may_need_network(char **args) {
    const pc_command *const commands[] = {&pc_command_view, &pc_command_serve, &pc_command_query,
                                          &pc_command_push};
    args += *args && strcmp(*args, "help") == 0;
    for (size_t i = 0; *args && i < PC_COUNT(commands); i++)
        if (strcmp(*args, commands[i]->name) == 0)
            return true;
    while (*args && !pc_is_url(*args))
        args++;
    return *args;
}

void pc_network_enter(char **argv, pc_launch_options *launch) {
    (void)launch;
    pc_path path;
    if (*argv && may_need_network(argv + 1) && pc_part_find(PC_NETWORK_NAME, &path, &(pc_error){0}))
        execv(path.text, argv);
}

bool pc_network_fetch(pc_texts *inputs, pc_error *err) {
    for (size_t i = 0; i < inputs->len; i++)
        if (pc_is_url(inputs->items[i]))
            return pc_fail(err, PC_ERR_UNSUPPORTED, "%s", absence);
    return true;
}

void pc_network_leave(void) {
}

void pc_network_follow(pc_topology *topology, pc_unpacker *order) {
    (void)order;
    explain_absence(NULL, topology, NULL); /* rank 0 found it, and this process did not */
    pc_mpi_session_abort(topology);
}
