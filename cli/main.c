#include "base/blob.h"
#include "base/env/launcher.h"
#include "base/malloc_tuning.h"
#include "cli/arguments.h"
#include "cli/help.h"
#include "cli/network.h"
#include "cli/report_command.h"
#include "job/rpc/worker_loop.h"
#include "mpi/init.h"

#include <signal.h>

static int run(pc_invocation *call) {
    if (!call->command.description) /* only the second binary has it */
        return call->command.run(call);
    if (call->wants_version)
        return pc_print_version();
    if (call->mistake.code)
        return pc_command_fail(&call->command, &call->mistake);
    if (!call->wants_help)
        return call->command.run(call);
    const pc_report *report = call->request.report; /* as in `query top --help` */
    pc_command topic = report ? pc_report_command(report) : call->command;
    return pc_print_help(&topic);
}

/* Only rank 0 returns a failure: once another rank does, mpirun kills rank 0 mid-sentence. */
static int run_on_every_rank(pc_invocation *call) {
    bool starts = call->program && !call->mistake.code && !call->wants_help && !call->wants_version;
    return starts || pc_launcher_detect().rank == 0 ? run(call) : PC_EXIT_OK;
}

/* A merge that one copy made alone could lack the other nodes' dumps, and then remove its own. */
static pc_mpi_use choose_mpi_use(const pc_invocation *call) {
    if (call->no_mpi)
        return PC_MPI_NEVER;
    bool only_prints =
        call->request.report || call->wants_help || call->wants_version || call->mistake.code;
    return only_prints ? PC_MPI_PREFERRED : PC_MPI_REQUIRED;
}

static int run_on_rank_0(char **argv, pc_invocation *call) {
    pc_malloc_tune();
    signal(SIGXFSZ, SIG_IGN); /* a file size limit is then an error like a full disk */
    pc_network_enter(argv, call);
    if (!call->mistake.code)
        pc_blob_configure(&call->mistake);
    pc_mpi_session session;
    pc_error err;
    int status = PC_EXIT_OK;
    if (!pc_mpi_session_begin(&session, choose_mpi_use(call), call->timeout, &err)) {
        status = session.speaks ? (int)pc_job_fail(&err) : PC_EXIT_OK;
    } else if (session.topology.rank == 0) {
        call->topology = &session.topology;
        status = run(call);
        call->topology = NULL;
        pc_network_leave();
        pc_stop_workers(&session.topology);
    } else {
        pc_worker_loop(&session.topology, pc_network_follow);
    }
    pc_mpi_session_end(&session);
    return status;
}

int main(int argc, char **argv) {
    pc_invocation call;
    pc_arguments_parse(argv + (argc > 0), &call);
    int status =
        call.command.starts_program ? run_on_every_rank(&call) : run_on_rank_0(argv, &call);
    pc_invocation_free(&call);
    return status;
}
