#include "base/heap.h"
#include "cli/network.h"
#include "cli/run.h"
#include "job/serve.h"
#include "mpi/session.h"

#include <signal.h>

int main(int argc, char **argv) {
    char **args = argv + (argc > 0);
    if (*args &&
        strcmp(*args, pc_command_run.name) == 0) /* before anything that a program inherits */
        return pc_command_run.run(&pc_command_run, NULL, args + 1);
    pc_heap_tune();
    signal(SIGXFSZ, SIG_IGN); /* a file size limit is then an error like a full disk */
    pc_launch_options launch = pc_launch_options_scan(args);
    pc_network_enter(argv, &launch);
    pc_session session;
    pc_error err;
    /* Only rank 0 returns a failure: once another rank does, mpirun kills rank 0 mid-sentence. */
    int status = PC_EXIT_OK;
    if (!pc_session_begin(&session, !launch.no_mpi, launch.timeout, &err)) {
        status = session.speaks ? (int)pc_job_fail(&err) : PC_EXIT_OK;
    } else if (session.team.rank == 0) {
        status = pc_command_dispatch(&session.team, args);
        pc_network_leave();
        pc_job_dismiss(&session.team);
    } else {
        pc_job_serve(&session.team, pc_network_follow);
    }
    pc_session_end(&session);
    return status;
}
