#include "base/log.h"
#include "base/text.h"
#include "daemon/client/client.h"
#include "job/input/discover.h"
#include "job/input/probe.h"
#include "job/input/select_job.h"
#include "job/output/formats.h"
#include "job/pipeline.h"
#include "job/read/diagnostics.h"
#include "job/read/ingest.h"
#include "proto/io/json/parser.h"

#include <inttypes.h>
#include <stdio.h>

static const double patience = 60;

typedef struct {
    const pc_merge_options *job;
    const pc_target *target;
    pc_connection connection;
    pc_merge_result result;
    size_t sent;
    size_t replaced, repeated; /* of the files sent */
    size_t also_watched;
    const char *unnumbered;         /* an added file that looks like a rank's */
    const pc_input_file *last_rank; /* the last that was sent with a rank's number */
    bool cannot_go_on;
} pusher;

/* A rank has one dump at the daemon, so several files of it are added up here. */
static bool add_up(pusher *p, const pc_input_file *group, size_t count, pc_buffer *body,
                   pc_error *err) {
    pc_merge_options options = {
        .format = "pcprof", .renames = {.keep_addresses = true}, .quiet = true};
    const pc_format *format = pc_output_format(&options, "", err);
    pc_ingest ingest;
    bool ok =
        pc_ingest_init(&ingest, &options, err) && pc_ingest_group(&ingest, group, count, err) &&
        (pc_diagnose_files(p->job, &p->result.listing, &ingest.statuses, &p->result.incomplete) ||
         pc_fail(err, PC_ERR_EMPTY, "none of the rank's files could be read")) &&
        pc_profile_canonicalize(&ingest.profile, err) &&
        pc_output_write(&options, format, group->path, &ingest.profile, body, err) &&
        pc_buffer_finish(body, err);
    pc_ingest_free(&ingest);
    return ok;
}

/* What is no profile, such as a core dump beside the dumps, must not leave the node. */
static bool read_one(const pc_input_file *source, pc_buffer *body, pc_error *err) {
    if (source->is_stream)
        return pc_file_read(source->real, body, err);
    pc_probe_result seen = {0};
    bool ok = pc_input_file_is_readable(source, err) && pc_probe_file(source->real, &seen, err);
    pc_rankset_free(&seen.ranks);
    if (ok && (seen.flaw.code == PC_ERR_FOREIGN || pc_file_is_stream(source->real)))
        return pc_fail(err, seen.flaw.code, "%s", seen.flaw.text);
    return ok && pc_file_read(source->real, body, err);
}

/* Without its origin, a child's dump would replace its rank's. */
static bool add_origin(const pc_input_file *source, pc_buffer *line, pc_error *err) {
    pc_origin origin = {0};
    if (!pc_origin_read_beside(source->real, &origin, &(pc_error){0}, err))
        return false;
    if (origin.is_known)
        pc_origin_format(&origin, line);
    return true;
}

static void take_flag(pusher *p, pc_bytes key, size_t files) {
    if (pc_bytes_is(key, "replaced"))
        p->replaced += files;
    else if (pc_bytes_is(key, "repeat"))
        p->repeated += files;
    else if (pc_bytes_is(key, "also_watched"))
        p->also_watched++;
}

static void take_receipt(pusher *p, const pc_input_file *group, size_t count,
                         pc_bytes file_status) {
    pc_stream in = pc_stream_of_plain(file_status);
    pc_error ignored; /* the upload stands, whatever the answer looks like */
    pc_json json;
    pc_json_open(&json, &in, &ignored);
    pc_json_enter_object(&json, "a receipt");
    for (pc_bytes key, cause; pc_json_next_key(&json, &key);) {
        if (pc_bytes_is(key, "cut") && pc_json_string(&json, "a cause", &cause)) {
            pc_log_warning("%s: partial, only partly read: %.*s", group->path,
                           PC_BYTES_ARGS(cause));
            p->result.incomplete = true;
            continue;
        }
        if (pc_json_peek(&json) == 't')
            take_flag(p, key, count);
        pc_json_skip(&json);
    }
    pc_json_close(&json);
}

static bool send_body(pusher *p, const pc_input_file *source, size_t count, pc_bytes body,
                      bool adds, pc_error *err) {
    pc_buffer path = {0};
    pc_buffer answer = {0};
    pc_url_add_run(&path, p->target->run);
    if (adds)
        pc_buffer_add_text(&path, "/profiles");
    else
        pc_buffer_printf(&path, "/ranks/%" PRIu32, source->rank);
    if (p->target->project) {
        pc_buffer_add_text(&path, "?project=");
        pc_text_add_percent_encoded(&path, p->target->project);
    }
    /* The same file with the same content counts once, however often it is pushed. */
    char key[40];
    snprintf(key, sizeof key, "%016" PRIx64 "%016" PRIx64, pc_hash_bytes(body, 0),
             pc_hash_bytes(pc_bytes_of(source->real), body.len));
    pc_call call = {adds ? "POST" : "PUT", pc_buffer_text(&path), body, adds ? key : NULL, &answer};
    pc_buffer line = {0};
    bool ok = count > 1 || !source->has_origin_file || add_origin(source, &line, err);
    call.origin = line.len ? pc_buffer_text(&line) : NULL;
    ok = ok && pc_buffer_finish(&path, err) && pc_buffer_finish(&line, err) &&
         pc_client_call(&p->connection, &call, patience, err);
    p->cannot_go_on = !ok && call.status != PC_HTTP_BAD_REQUEST && call.status != PC_HTTP_TOO_LARGE;
    if (ok)
        take_receipt(p, source, count, pc_buffer_bytes(&answer));
    pc_buffer_free(&path);
    pc_buffer_free(&line);
    pc_buffer_free(&answer);
    return ok;
}

static bool ends_in_number(const char *path) {
    const char *dot = strrchr(path, '.');
    return dot && dot[1] && !dot[1 + strspn(dot + 1, "0123456789")];
}

/* The daemon has one place for a rank of a job, whatever its host. */
static bool would_replace(const pc_input_file *source, const pc_input_file *sent) {
    return sent && source->rank == sent->rank && source->group != sent->group &&
           source->has_origin == sent->has_origin &&
           (!source->has_origin || strcmp(source->job, sent->job) == 0);
}

static bool send_group(pusher *p, const pc_input_file *group, size_t count, bool adds,
                       pc_error *err) {
    bool has_number = group->rank != PC_NONE &&
                      (group->numbered || (group->merged && strcmp(group->merged, "0") != 0));
    if (!adds && has_number && would_replace(group, p->last_rank))
        return pc_fail(err, PC_ERR_USAGE,
                       "it would replace %s, which is rank %" PRIu32 " too; --add counts both",
                       p->last_rank->path, group->rank);
    pc_buffer body = {0};
    bool ok = (count > 1 ? add_up(p, group, count, &body, err) : read_one(group, &body, err)) &&
              send_body(p, group, count, pc_buffer_bytes(&body), adds || !has_number, err);
    if (ok && has_number)
        p->last_rank = group;
    if (ok && !adds && !has_number && !p->unnumbered && ends_in_number(group->path))
        p->unnumbered = group->path;
    pc_buffer_free(&body);
    return ok;
}

/* The daemon keeps a rank's children apart, so they go one by one, each with its origin. */
static bool goes_singly(const pc_input_file *group, size_t count) {
    size_t children = 0;
    for (size_t i = 0; i < count; i++)
        children += group[i].is_child;
    return group->has_origin && children + 1 >= count;
}

static bool send_all(pusher *p, bool adds, pc_error *err) {
    const pc_input_files *sources = &p->result.listing.sources;
    bool singly = false;
    for (size_t first = 0, group_end = 0, end; first < sources->len; first = end) {
        if (first == group_end) {
            group_end = pc_input_files_group_end(sources, first);
            singly = !adds && goes_singly(sources->items + first, group_end - first);
        }
        end = singly ? first + 1 : group_end;
        if (send_group(p, sources->items + first, end - first, adds, err)) {
            p->sent += end - first;
        } else if (p->cannot_go_on) {
            return pc_fail_in(err, "%s", sources->items[first].path);
        } else {
            pc_log_warning("%s: left out: %s", sources->items[first].path, err->text);
            p->result.incomplete = true;
        }
    }
    return p->sent || pc_fail(err, PC_ERR_EMPTY, "no input could be sent");
}

static void log_outcome(const pusher *p) {
    size_t total = p->result.listing.sources.len;
    char share[32] = "";
    if (p->sent < total)
        snprintf(share, sizeof share, " of %zu", total);
    if (p->unnumbered)
        pc_log_warning("%s was added without a rank's number, so a newer version will count "
                       "beside it; put %%d for the number to have it replaced, or give --add",
                       p->unnumbered);
    if (p->also_watched)
        pc_log_warning("the daemon also watches files of %zu of these ranks, and counts both; "
                       "--run NAME keeps them apart",
                       p->also_watched);
    pc_log_info(
        p->job->quiet,
        "pushed %zu%s file%s to the run %s at %s: %zu added, %zu replaced, %zu already there",
        p->sent, share, pc_plural(total), p->target->run ? p->target->run : PC_DEFAULT_RUN,
        p->connection.url, p->sent - p->replaced - p->repeated, p->replaced, p->repeated);
}

pc_exit pc_push(pc_topology *topology, const pc_merge_options *options, const pc_target *target,
                bool adds) {
    pusher p = {options, target};
    pc_error err;
    /* Not pc_collect_find, which would warn of the other nodes: each pushes its own files. */
    bool ok =
        (!target->run || pc_check_path_name("run", pc_bytes_of(target->run), &err)) &&
        (!target->project || pc_check_path_name("project", pc_bytes_of(target->project), &err)) &&
        pc_connection_find(&p.connection, target->connection_file, target->url, &err) &&
        pc_discover(topology, &options->inputs, &p.result.listing, &p.result.incomplete, &err) &&
        pc_collect_plan(topology, options, &p.result, &err) && send_all(&p, adds, &err);
    pc_exit status = ok ? pc_merge_result_exit(&p.result) : pc_job_fail(&err);
    if (p.sent)
        log_outcome(&p);
    pc_merge_result_free(&p.result);
    return !ok && p.sent ? PC_EXIT_PARTIAL : status;
}
