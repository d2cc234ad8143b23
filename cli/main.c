#include "base/malloc_tuning.h"
#include "cli/network.h"
#include "cli/run.h"
#include "job/rpc/worker_loop.h"
#include "mpi/init.h"

#include <signal.h>

int main(int argc, char **argv) {
    char **args = argv + (argc > 0);
    if (*args &&
        strcmp(*args, pc_command_run.name) == 0) /* before anything that a program inherits */
        return pc_command_run.run(&pc_command_run, NULL, args + 1);
    pc_malloc_tune();
    signal(SIGXFSZ, SIG_IGN); /* a file size limit is then an error like a full disk */
    pc_launch_options launch = pc_launch_options_scan(args);
    pc_network_enter(argv, &launch);
    pc_mpi_session session;
    pc_error err;
    /* Only rank 0 returns a failure: once another rank does, mpirun kills rank 0 mid-sentence. */
    int status = PC_EXIT_OK;
    if (!pc_mpi_session_begin(&session, !launch.no_mpi, launch.timeout, &err)) {
        status = session.speaks ? (int)pc_job_fail(&err) : PC_EXIT_OK;
    } else if (session.topology.rank == 0) {
        status = pc_command_dispatch(&session.topology, args);
        pc_network_leave();
        pc_stop_workers(&session.topology);
    } else {
        pc_worker_loop(&session.topology, pc_network_follow);
    }
    pc_mpi_session_end(&session);
    return status;
}
