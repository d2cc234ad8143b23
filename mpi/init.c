#include "mpi/init.h"

#include "base/env/boot_id.h"
#include "base/env/launcher.h"
#include "base/fatal_exit.h"
#include "base/intern.h"
#include "base/log.h"
#include "base/watchdog.h"
#include "mpi/topology_build.h"

#include <mpi.h>
#include <sys/stat.h>
#include <unistd.h>

static const double default_timeout = 3600;
/* Starting MPI takes seconds of its own, which a short --timeout is not meant to cover. */
static const double start_allowance = 10;

void pc_mpi_session_library(pc_buffer *out) {
    char version[MPI_MAX_LIBRARY_VERSION_STRING] = "";
    int len = 0;
    MPI_Get_library_version(version, &len);
    for (const char *c = version; *c && *c != ',' && *c != '\n'; c++)
        pc_buffer_add_byte(out, *c == '\t' ? ' ' : (uint8_t)*c);
}

static pc_node_id own_node_id(char host[PC_HOST_NAME_SIZE]) {
    struct stat directory = {0};
    struct stat mounts = {0};
    stat(".", &directory);
    stat("/proc/self/ns/mnt", &mounts);
    uint64_t view[] = {directory.st_dev, directory.st_ino, mounts.st_ino};
    return (pc_node_id){pc_host_name(host), pc_boot_id(),
                        pc_hash_bytes((pc_bytes){(const uint8_t *)view, sizeof view}, 0)};
}

static bool refuse_launcher(const pc_launcher *launcher, pc_error *err) {
    pc_buffer library = {0};
    pc_mpi_session_library(&library);
    pc_error_set(err, PC_ERR_UNSUPPORTED,
                 "%s started copies of profconcat that cannot reach each other through %s, so each "
                 "would act as rank 0; nothing was written. Use that library's own mpirun, or srun "
                 "--mpi=pmix (Open MPI) or --mpi=pmi2 (MPICH), or start a single process",
                 launcher->name, pc_buffer_text(&library));
    pc_buffer_free(&library);
    return false;
}

static bool join(pc_mpi_session *session, const pc_launcher *launcher, double timeout,
                 pc_error *err) {
    int provided = 0;
    int rank = 0;
    int size = 0;
    MPI_Init_thread(NULL, NULL, MPI_THREAD_FUNNELED, &provided);
    session->uses_mpi = true;
    /* No call's result is checked, and since MPI-4 a launcher may choose another handler. */
    MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_ARE_FATAL);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    /* Where the launcher does not tell the size, its rank 0 cannot see the mismatch. It then does
     * the job alone, which is right, and the others stay out of its way. */
    if (size == 1 && (launcher->rank != 0 || launcher->size > 1))
        return refuse_launcher(launcher, err);
    if (provided < MPI_THREAD_FUNNELED && rank == 0)
        pc_log_warning("this MPI library does not promise to work beside other threads; if the run "
                       "fails, start a single process");
    char host[PC_HOST_NAME_SIZE];
    pc_node_id own = own_node_id(host);
    if (!pc_topology_form(&session->topology, rank, size, &own, timeout, err))
        pc_mpi_session_fail(&(pc_topology){.size = size}, err);
    return true;
}

bool pc_mpi_session_begin(pc_mpi_session *session, bool may_use_mpi, double timeout,
                          pc_error *err) {
    pc_launcher launcher = pc_launcher_detect();
    *session = (pc_mpi_session){.speaks = !may_use_mpi || launcher.rank == 0};
    bool ok;
    if (!may_use_mpi || launcher.size == 1) {
        ok = pc_topology_init_alone(&session->topology, err);
    } else if (!launcher.offers_mpi) {
        ok = refuse_launcher(&launcher, err);
    } else {
        timeout = timeout < 0 ? default_timeout : timeout;
        /* Rank 1 stands in, a little later, in case rank 0 is the missing one. */
        double time_limit = timeout && launcher.rank < 2
                                ? timeout + start_allowance + (double)launcher.rank * 3
                                : 0;
        pc_watchdog watchdog;
        pc_watchdog_start(&watchdog, time_limit,
                          "timed out after %g s: %s stayed silent and never joined MPI", timeout,
                          launcher.rank ? "MPI rank 0" : "some other rank");
        ok = join(session, &launcher, timeout, err);
        pc_watchdog_stop(&watchdog);
    }
    session->topology.timeout = PC_MAX(timeout, 0);
    return ok;
}

void pc_mpi_session_end(pc_mpi_session *session) {
    if (session->uses_mpi) {
        const pc_topology *topology = &session->topology;
        pc_watchdog watchdog;
        pc_watchdog_start(
            &watchdog,
            topology->timeout && topology->rank == 0 ? topology->timeout + start_allowance : 0,
            "timed out: the work is done, but some MPI rank stayed silent at the end");
        MPI_Finalize();
        pc_watchdog_stop(&watchdog);
    }
    pc_topology_free(&session->topology);
}

void pc_mpi_session_exit(pc_topology *topology, int status) {
    pc_mpi_session_end((pc_mpi_session *)topology);
    pc_fatal_exit_prepare();
    _exit(status);
}

void pc_mpi_session_abort(const pc_topology *topology) {
    pc_fatal_exit_prepare();
    if (topology->size > 1)
        MPI_Abort(MPI_COMM_WORLD, 1);
    _exit(1);
}

void pc_mpi_session_fail(const pc_topology *topology, const pc_error *err) {
    pc_log_error("%s", err->text);
    pc_mpi_session_abort(topology);
}
