/* The first binary's part of cli/network.h. */
#include "base/log.h"
#include "cli/install_paths.h"
#include "cli/network.h"
#include "mpi/init.h"

#include <unistd.h>

static const char absence[] =
    "cannot run " PC_NETWORK_NAME ", which does all that needs the network; it belongs "
    "in " PC_PARTS_FOLDER ", counted from the folder of this program";

static int explain_absence(pc_invocation *call) {
    (void)call;
    pc_log_error("%s", absence);
    return PC_EXIT_FAILED;
}

const pc_command pc_command_view = {"view", PC_VIEW_SUMMARY, .run = explain_absence};
const pc_command pc_command_serve = {"serve", PC_SERVE_SUMMARY, .run = explain_absence};
const pc_command pc_command_query = {"query", PC_QUERY_SUMMARY, .run = explain_absence};
const pc_command pc_command_push = {"push", PC_PUSH_SUMMARY, .run = explain_absence};
const pc_command pc_command_describe = {"describe", PC_DESCRIBE_SUMMARY, .run = explain_absence};

static bool has_url(const pc_texts *inputs) {
    for (size_t i = 0; i < inputs->len; i++)
        if (pc_is_url(inputs->items[i]))
            return true;
    return false;
}

void pc_network_enter(char **argv, const pc_invocation *call) {
    if (call->command.run != explain_absence && !has_url(&call->job.inputs))
        return;
    pc_path path;
    if (pc_part_find(PC_NETWORK_NAME, &path, &(pc_error){0}))
        execv(path.text, argv);
}

bool pc_network_fetch(pc_texts *inputs, pc_error *err) {
    return !has_url(inputs) || pc_fail(err, PC_ERR_UNSUPPORTED, "%s", absence);
}

void pc_network_leave(void) {
}

void pc_network_follow(pc_topology *topology, pc_unpacker *request) {
    (void)request;
    explain_absence(NULL); /* rank 0 found it, and this process did not */
    pc_mpi_session_abort(topology);
}
