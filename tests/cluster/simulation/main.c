/* A command run by thousands of ranks in one process, with SimGrid as the MPI library.
 *
 *     simulation --cfg=SETTING... PLATFORM merge|remove|REPORT OUTPUT INPUT
 *     simulation --cfg=SETTING... PLATFORM serve OUTPUT INPUT NEW_DUMP OLD_DUMP
 *
 * Each rank works in the directory that has its host's name. From forming the topology to writing
 * the output, all is the command's own code. It prints what its meters counted. */
#include "base/atomic_file.h"
#include "daemon/live/watcher.h"
#include "job/batch_merge.h"
#include "job/input_options.h"
#include "job/pipeline.h"
#include "job/rpc/worker_loop.h"
#include "mpi/topology_build.h"
#include "proto/pcprof/pcprof.h"
#include "tests/cluster/simulation/meters.h"

#include <simgrid/engine.h>
#include <simgrid/host.h>
#include <smpi/smpi.h>
#include <stdio.h>
#include <xbt/asserts.h>

static const double interval = 2;

static void write_output(const char *path, pc_buffer *content) {
    go_to_own_host();
    FILE *file = fopen(path, "wb");
    xbt_assert(file && !content->failure);
    xbt_assert(fwrite(content->data, 1, content->len, file) == content->len && fclose(file) == 0);
    pc_buffer_free(content);
}

static void merge(pc_topology *topology, pc_merge_options *job, const char *output) {
    xbt_assert(PC_PUSH(job->outputs, output));
    pc_warnings warnings = {0};
    pc_error err;
    pc_exit outcome = pc_batch_merge(topology, job, false, &warnings, &err);
    pc_warnings_print(&warnings, job->quiet);
    xbt_assert(outcome == PC_EXIT_OK, "%s", err.text);
}

static void report(pc_topology *topology, pc_merge_options *job, const char *name,
                   const char *output) {
    pc_report_request request;
    pc_merge_result result = {0};
    pc_buffer content = {0};
    pc_report_answer answer = {&content};
    pc_error err;
    xbt_assert(pc_report_request_init(&request, pc_report_named(pc_bytes_of(name), false), &err));
    xbt_assert(pc_report_request_finish(&request, PC_AS_JSON, &err));
    pc_merge_options_add_needs(job, &request.needs);
    xbt_assert(pc_pipeline_run(topology, job, NULL, &result, &err), "%s", err.text);
    xbt_assert(pc_report_render(&request, &(pc_report_data){&result.profile}, &answer, &err), "%s",
               err.text);
    write_output(output, &content);
    pc_buffer_free(&answer.note);
    pc_merge_result_free(&result);
    pc_report_request_free(&request);
}

static void stop_loop(void *loop) {
    uv_stop(loop);
}

/* Gets the first sum, idles for an interval, and then replaces one dump and waits for the next sum.
 */
static void watch_a_change(pc_watch *watch, uv_loop_t *loop, char **renamed) {
    for (uint64_t look = pc_watch_look(watch); !pc_watch_has_looked(watch, look);)
        uv_run(loop, UV_RUN_DEFAULT);
    print_stage("first");
    for (double end = simgrid_get_clock() + interval; simgrid_get_clock() < end;)
        uv_run(loop, UV_RUN_DEFAULT);
    print_stage("idle");
    go_to_own_host();
    xbt_assert(watch->snapshot && rename(renamed[0], renamed[1]) == 0);
    for (pc_value before = watch->snapshot->totals.calls; watch->snapshot->totals.calls == before;)
        uv_run(loop, UV_RUN_DEFAULT);
    print_stage("change");
    xbt_assert(!pc_tree_protocol_has_silent(&watch->protocol));
}

static void serve(pc_topology *topology, pc_merge_options *job, const char *output,
                  char **renamed) {
    pc_commit commit = {0};
    pc_watch watch = {0};
    uv_loop_t loop;
    pc_error err;
    job->keep = PC_KEEP_SPREAD | PC_KEEP_SELF_VALUES;
    xbt_assert(uv_loop_init(&loop) == 0 && pc_commit_open(&commit, topology, job, 0, NULL, &err));
    xbt_assert(
        pc_watch_start(&watch, &loop, &commit, interval, simgrid_get_clock, stop_loop, &loop, &err),
        "%s", err.text);
    watch_a_change(&watch, &loop, renamed);
    pc_buffer body = {0};
    pc_pcprof_encode(&watch.snapshot->profile, &body);
    write_output(output, &body);
    for (pc_watch_end(&watch); !pc_watch_has_ended(&watch);)
        uv_run(&loop, UV_RUN_DEFAULT);
    pc_loop_finish(&loop);
    pc_watch_free(&watch);
    pc_commit_free(&commit);
}

static void lead(pc_topology *topology, char **words) {
    const char *command = words[0];
    /* Progress, a time limit or more readers would need threads, which SimGrid cannot schedule. */
    pc_merge_options job = {.threads = 1, .quiet = true, .remove = strcmp(command, "remove") == 0};
    xbt_assert(PC_PUSH(job.inputs, words[2]));
    if (job.remove || strcmp(command, "merge") == 0)
        merge(topology, &job, words[1]);
    else if (strcmp(command, "serve") == 0)
        serve(topology, &job, words[1], words + 3);
    else
        report(topology, &job, command, words[1]);
    pc_stop_workers(topology);
    pc_merge_options_free(&job);
}

static int run_rank(int argc, char **argv) {
    int size = 0;
    MPI_Init(&argc, &argv);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    start_meters(size);
    go_to_own_host();
    pc_topology topology;
    pc_error err;
    pc_node_id own = {.host = sg_host_self_get_name()};
    xbt_assert(pc_topology_form(&topology, own_rank(), size, &own, 0, &err), "%s", err.text);
    if (topology.rank == 0)
        lead(&topology, argv + 1);
    else
        pc_worker_loop(&topology, pc_watch_follow);
    pc_topology_free(&topology);
    MPI_Finalize();
    return 0;
}

/* SimGrid loads a program and calls its main once for each rank. Here that is this very program,
 * since as a library it would need all of the command compiled again. */
int main(int argc, char **argv) {
    static bool has_started;
    if (has_started)
        return run_rank(argc, argv);
    has_started = true;
    xbt_assert(pc_blob_configure(&(pc_error){0}));
    int status = smpi_main("", argc, argv);
    print_meters();
    return status;
}
