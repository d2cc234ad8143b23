/* The second binary's part of cli/network.h. */
#include "cli/network.h"
#include "daemon/client/client.h"
#include "daemon/watch.h"

static bool is_command(char **args, const pc_command *command) {
    return *args && strcmp(*args, command->name) == 0;
}

static bool is_client(char **args) {
    return is_command(args, &pc_command_query) || is_command(args, &pc_command_push);
}

/* As in --title https://ci/build/12. No run has such a URL. */
static bool is_options_text(const char *before, const char *url) {
    return before[0] == '-' && before[1] && !strchr(before, '=') && !strstr(url, "/api/v1/");
}

void pc_network_enter(char **argv, pc_launch_options *launch) {
    launch->no_mpi |= *argv && is_client(argv + 1);
    pc_work_size_pool();
}

int pc_network_dispatch(pc_team *team, char **args) {
    pc_downloads downloads = {0};
    pc_error err;
    bool ok = true;
    bool takes_urls = !is_client(args) && !is_command(args, &pc_command_serve);
    for (char **arg = args; takes_urls && ok && *arg; arg++)
        if (pc_is_url(*arg) && (arg == args || !is_options_text(arg[-1], *arg)))
            ok = (*arg = (char *)pc_download_url(&downloads, *arg, &err)) != NULL;
    int status = ok ? pc_command_dispatch(team, args) : (int)pc_job_fail(&err);
    pc_downloads_free(&downloads);
    return status;
}

void pc_network_follow(pc_team *team, pc_unpacker *order) {
    pc_watch_follow(team, order);
}
