#include "base/log.h"
#include "base/text.h"
#include "daemon/client/client.h"
#include "job/input/discover.h"
#include "job/input/file_name.h"
#include "job/input/probe.h"
#include "job/output/formats.h"
#include "job/pipeline.h"
#include "job/read/diagnostics.h"
#include "job/read/ingest.h"
#include "proto/io/json/parser.h"

#include <inttypes.h>
#include <stdio.h>
#include <unistd.h>

static const double longest_retry = 60;

typedef struct {
    const pc_merge_options *options;
    const pc_target *target;
    bool adds;
    pc_connection connection;
    pc_merge_result result;
    size_t sent;
    size_t replaced, repeated; /* of the files sent */
    size_t also_watched;
    const pc_input_file *last_rank; /* the last that was sent with a rank's number */
    bool cannot_go_on;
} pusher;

static pc_candidate *candidate_of(pusher *p, const pc_input_file *source) {
    return &p->result.listing.files.items[source->index];
}

/* A rank has one dump at the daemon, so several files of it are added up here. So is a merged file
 * whose marker is beside it, which then travels inside. */
static bool add_up(pusher *p, const pc_input_file *group, size_t count, pc_buffer *body,
                   pc_error *err) {
    const pc_merge_options options = {.format = "pcprof",
                                      .keep = PC_KEEP_SELF_VALUES,
                                      .renames = {.keep_addresses = true, .keep_arguments = true}};
    const pc_resolution resolution = {&p->result.listing, p->result.decisions, &p->result.sources};
    pc_ingest ingest;
    bool ok = pc_ingest_init(&ingest, &options, err) && pc_ingest_group(&ingest, group, count, err);
    if (ok && !pc_diagnose_files(&resolution, &ingest.statuses, &p->result.warnings))
        ok = pc_fail(err, PC_ERR_EMPTY, "none of the rank's files could be read");
    ok = ok && pc_profile_canonicalize(&ingest.profile, err) &&
         pc_output_write(&options, pc_output_format(&options, "", err), group->path,
                         &ingest.profile, body, err);
    pc_ingest_free(&ingest);
    return ok && pc_buffer_finish(body, err);
}

/* What is no profile, such as a core dump beside the dumps, must not leave the node. */
static bool read_one(pusher *p, const pc_input_file *source, pc_buffer *body, pc_error *err) {
    pc_candidate *file = candidate_of(p, source);
    if (!file->is_probed && !pc_probe(file, false, &p->result.listing.arena, err))
        return false;
    if (file->kind == PC_FILE_FOREIGN || file->kind == PC_FILE_UNKNOWN ||
        (file->kind == PC_FILE_BROKEN && pc_file_is_stream(file->real)))
        return pc_fail(err, PC_ERR_FOREIGN, "%s", file->problem);
    return pc_file_read(source->real, body, err);
}

static void take_flag(pusher *p, pc_bytes key, size_t files) {
    if (pc_bytes_is(key, "replaced"))
        p->replaced += files;
    else if (pc_bytes_is(key, "repeat"))
        p->repeated += files;
    else if (pc_bytes_is(key, "also_watched"))
        p->also_watched++;
}

static void take_receipt(pusher *p, const pc_input_file *group, size_t count, pc_bytes receipt) {
    pc_stream in = pc_stream_of_plain(receipt);
    pc_error ignored; /* the upload stands, whatever the answer looks like */
    pc_json json;
    pc_json_open(&json, &in, &ignored);
    pc_json_enter_object(&json, "a receipt");
    for (pc_bytes key, cause; pc_json_next_key(&json, &key);) {
        if (pc_bytes_is(key, "cut") && pc_json_string(&json, "a cause", &cause)) {
            pc_warn(&p->result.warnings, PC_LOSS, "%s: partial, only partly read: %.*s",
                    group->path, PC_BYTES_ARGS(cause));
            continue;
        }
        if (pc_json_peek(&json) == 't')
            take_flag(p, key, count);
        pc_json_skip(&json);
    }
    pc_json_close(&json);
}

/* A file that is sent again from the same place takes the place of its earlier version, unless it
 * is now a merge of another job. */
static bool add_file_name(pusher *p, const pc_input_file *source, pc_buffer *path) {
    char host[PC_HOST_NAME_SIZE];
    pc_provenance held = {0};
    pc_buffer plain = {0}; /* a file that has been compressed keeps its name */
    pc_buffer_add_text(&plain, source->real);
    if (pc_name_is_compressed(source->real))
        plain.len -= PC_MIN(plain.len, strlen(strrchr(source->real, '.')));
    const char *real =
        access(pc_buffer_text(&plain), F_OK) == 0 ? source->real : pc_buffer_text(&plain);
    bool ok = !plain.failure && pc_candidate_provenance(candidate_of(p, source), &held);
    uint64_t place = pc_hash_bytes(pc_bytes_of(pc_host_name(host)), 0);
    pc_buffer_printf(path, "%016" PRIx64 "%016" PRIx64, pc_hash_bytes(pc_bytes_of(real), place),
                     pc_hash_bytes(pc_bytes_of(held.job), place));
    pc_provenance_free(&held);
    pc_buffer_free(&plain);
    return ok;
}

static bool send_body(pusher *p, const pc_input_file *source, size_t count, pc_bytes body,
                      bool as_rank, pc_error *err) {
    pc_buffer path = {0};
    pc_buffer answer = {0};
    pc_call call = {"PUT", .body = body, .answer = &answer};
    char key[40];
    bool ok = true;
    pc_url_add_run(&path, p->target->run);
    if (as_rank) {
        pc_buffer_printf(&path, "/ranks/%" PRIu32 "?file=", source->rank);
        ok = add_file_name(p, source, &path) || pc_fail_nomem(err);
    } else if (p->adds || source->is_stream) { /* once for each path and content */
        snprintf(key, sizeof key, "%016" PRIx64 "%016" PRIx64, pc_hash_bytes(body, 0),
                 pc_hash_bytes(pc_bytes_of(source->real), body.len));
        pc_buffer_add_text(&path, "/profiles");
        call.method = "POST";
        call.key = key;
    } else {
        pc_buffer_add_text(&path, "/files/");
        ok = add_file_name(p, source, &path) || pc_fail_nomem(err);
    }
    if (p->target->project) {
        pc_buffer_add_text(&path, as_rank ? "&project=" : "?project=");
        pc_text_add_percent_encoded(&path, p->target->project);
    }
    call.path = pc_buffer_text(&path);
    /* Without its origin, a child's dump would replace its rank's. */
    if (count == 1 && source->has_origin_file)
        call.origin = candidate_of(p, source)->record;
    ok = ok && pc_buffer_finish(&path, err) &&
         pc_client_call(&p->connection, &call, longest_retry, err);
    p->cannot_go_on = !ok && call.status != PC_HTTP_BAD_REQUEST && call.status != PC_HTTP_TOO_LARGE;
    if (ok)
        take_receipt(p, source, count, pc_buffer_bytes(&answer));
    pc_buffer_free(&path);
    pc_buffer_free(&answer);
    return ok;
}

/* Without a process to tell them by, the daemon has one place for a rank of a job. */
static bool would_replace(pusher *p, const pc_input_file *source) {
    const pc_input_file *sent = p->last_rank;
    if (!sent || source->rank != sent->rank || source->group == sent->group ||
        candidate_of(p, source)->process.id)
        return false;
    bool has_origin = candidate_of(p, source)->has_origin;
    return has_origin == candidate_of(p, sent)->has_origin &&
           (!has_origin || strcmp(source->job, sent->job) == 0);
}

static bool send_group(pusher *p, const pc_input_file *group, size_t count, pc_error *err) {
    const pc_decision *decision = &p->result.decisions[group->index];
    /* Every file that was converted on its own says that it is rank 0. */
    bool is_converted = group->rank == 0 && candidate_of(p, group)->rank == PC_NONE;
    bool as_rank =
        !p->adds && group->rank != PC_NONE && pc_decision_is_firm(decision) && !is_converted;
    if (as_rank && would_replace(p, group))
        return pc_fail(err, PC_ERR_USAGE,
                       "it would replace %s, which is rank %" PRIu32 " too; --add counts both",
                       p->last_rank->path, group->rank);
    pc_buffer body = {0};
    bool is_converted_here = count > 1 || (group->marker && group->rank == PC_NONE);
    bool ok =
        is_converted_here ? add_up(p, group, count, &body, err) : read_one(p, group, &body, err);
    ok = ok && send_body(p, group, count, pc_buffer_bytes(&body), as_rank, err);
    if (ok && as_rank)
        p->last_rank = group;
    pc_buffer_free(&body);
    return ok;
}

/* The daemon keeps a rank's processes apart, so they go one by one, each with its origin. */
static bool goes_singly(pusher *p, const pc_input_file *group, size_t count) {
    size_t distinct = 0;
    for (size_t i = 0; i < count; i++)
        distinct += candidate_of(p, &group[i])->process.id || candidate_of(p, &group[i])->is_child;
    return !p->adds && candidate_of(p, group)->has_origin && distinct + 1 >= count;
}

static bool send_all(pusher *p, pc_error *err) {
    const pc_input_files *sources = &p->result.sources;
    bool singly = false;
    for (size_t first = 0, group_end = 0, end; first < sources->len; first = end) {
        const pc_input_file *group = sources->items + first;
        if (first == group_end) {
            group_end = pc_input_files_group_end(sources, first);
            singly = goes_singly(p, group, group_end - first);
        }
        end = singly ? first + 1 : group_end;
        if (send_group(p, group, end - first, err))
            p->sent += end - first;
        else if (p->cannot_go_on)
            return pc_fail_in(err, "%s", group->path);
        else
            pc_warn(&p->result.warnings, PC_LOSS, "%s: left out: %s", group->path, err->text);
    }
    return p->sent || pc_fail(err, PC_ERR_EMPTY, "no input could be sent");
}

static void log_outcome(const pusher *p) {
    size_t total = p->result.sources.len;
    char share[32] = "";
    if (p->sent < total)
        snprintf(share, sizeof share, " of %zu", total);
    if (p->also_watched)
        pc_log_warning("the daemon also watches files of %zu of these ranks, and counts both; "
                       "--run NAME keeps them apart",
                       p->also_watched);
    pc_log_info(
        p->options->quiet,
        "pushed %zu%s file%s to the run %s at %s: %zu added, %zu replaced, %zu already there",
        p->sent, share, pc_plural(total), p->target->run ? p->target->run : PC_DEFAULT_RUN,
        p->connection.url, p->sent - p->replaced - p->repeated, p->replaced, p->repeated);
}

static bool push(pusher *p, pc_topology *topology, pc_error *err) {
    const pc_target *target = p->target;
    const pc_policy policy = pc_policy_of(p->options);
    if (target->run && !pc_check_path_name("run", pc_bytes_of(target->run), err))
        return false;
    if (target->project && !pc_check_path_name("project", pc_bytes_of(target->project), err))
        return false;
    if (!pc_connection_find(&p->connection, target->connection_file, target->url, err))
        return false;
    /* Not pc_pipeline_find, which would warn of the other nodes: each pushes its own files. */
    if (!pc_discover(topology, p->options, &p->result.listing, &p->result.warnings, err))
        return false;
    return pc_pipeline_resolve(topology, p->options, &policy, &p->result, err) && send_all(p, err);
}

pc_exit pc_push(pc_topology *topology, const pc_merge_options *options, const pc_target *target,
                bool adds) {
    pusher p = {options, target, adds};
    pc_error err;
    bool ok = push(&p, topology, &err);
    pc_warnings_print(&p.result.warnings, options->quiet);
    pc_exit status = ok ? pc_merge_result_exit(&p.result) : pc_job_fail(&err);
    if (p.sent)
        log_outcome(&p);
    pc_merge_result_free(&p.result);
    return !ok && p.sent ? PC_EXIT_PARTIAL : status;
}
