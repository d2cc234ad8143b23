#include "base/env/path_pattern.h"
#include "base/fatal_exit.h"
#include "base/log.h"
#include "base/text.h"
#include "daemon/client/client.h"

#include <signal.h>
#include <unistd.h>

static const int fatal_signals[] = {SIGINT, SIGTERM, SIGHUP, SIGPIPE};
static pc_texts downloads; /* each file after its directory */
static pc_arena names;
static const pc_texts *volatile to_remove; /* what a signal handler may read of them */

static void remove_files(void) {
    const pc_texts *paths = to_remove;
    for (size_t i = paths ? paths->len : 0; i-- > 0;)
        if (unlink(paths->items[i]) != 0)
            rmdir(paths->items[i]);
}

static void remove_and_die(int number) {
    remove_files();
    signal(number, SIG_DFL);
    raise(number);
}

static const char *remember_path(pc_buffer *path, pc_error *err) {
    const char *copy = path->failure ? NULL : pc_arena_copy(&names, pc_buffer_bytes(path));
    to_remove = NULL; /* the list may move */
    bool ok = copy && PC_PUSH(downloads, copy);
    to_remove = &downloads;
    pc_fatal_exit_set_cleanup(remove_files);
    for (size_t i = 0; i < PC_COUNT(fatal_signals); i++)
        if (signal(fatal_signals[i], remove_and_die) == SIG_IGN)
            signal(fatal_signals[i], SIG_IGN);
    if (!ok)
        pc_error_set_nomem(err);
    return ok ? copy : NULL;
}

/* Makes a temporary directory, and returns a path in it. Messages name the file, so it is named
 * after the run. */
static const char *make_path(const char *route, pc_buffer *path, pc_error *err) {
    const char *folder = getenv("TMPDIR");
    pc_buffer_printf(path, "%s/profconcat-XXXXXX", folder && *folder == '/' ? folder : "/tmp");
    pc_buffer_text(path);
    if (!pc_buffer_finish(path, err))
        return NULL;
    if (!mkdtemp((char *)path->data)) {
        pc_error_set_errno(err, "cannot make %s", path->data);
        return NULL;
    }
    if (!remember_path(path, err))
        return NULL;
    pc_buffer_add_text(path, "/run-");
    const char *name = pc_path_base(route); /* percent-encoded, so it may outgrow NAME_MAX */
    for (const char *c = name; *c && c - name < NAME_MAX / 2; c++)
        pc_buffer_add_byte(path, pc_pattern_is_special(*c) ? '_' : (uint8_t)*c);
    return remember_path(path, err);
}

static const char *save(const char *route, pc_bytes content, pc_error *err) {
    pc_buffer path = {0};
    const char *file = make_path(route, &path, err);
    pc_buffer_free(&path);
    if (!file)
        return NULL;
    pc_new_file out;
    bool ok = pc_new_file_open(&out, file, false, err);
    if (ok) {
        pc_buffer_add_bytes(&out.out, content);
        ok = pc_new_file_close(&out, err) && pc_new_file_publish(&out, err);
    }
    pc_new_file_discard(&out);
    return ok ? file : NULL;
}

/* `route` is /api/v1/runs/NAME, or that of a project. With `per_rank`, every rank's own values
 * come. */
static const char *download(const pc_connection *connection, const char *route, bool per_rank,
                            pc_error *err) {
    pc_buffer path = {0};
    pc_buffer content = {0};
    pc_buffer_printf(&path, "%s/profile?format=pcprof&per-rank=%s", route,
                     per_rank ? "all" : "top");
    pc_call call = {"GET", pc_buffer_text(&path), .answer = &content};
    bool ok = pc_buffer_finish(&path, err) && pc_client_call(connection, &call, 0, err);
    pc_client_warn_of_staleness(&call);
    if (per_rank && *call.stale_ranks)
        pc_log_warning("what needs each rank's own values may fail until they are back");
    const char *file = ok ? save(route, pc_buffer_bytes(&content), err) : NULL;
    pc_buffer_free(&path);
    pc_buffer_free(&content);
    return file;
}

/* Undoes percent-encoding. A plus sign stays, since no token has a space. */
static void set_token(pc_connection *connection, pc_bytes text) {
    size_t len = 0;
    while (text.len && len + 1 < sizeof connection->token) {
        int byte = pc_text_take_percent_encoded(&text);
        byte = byte < 0 ? '%' : byte;
        connection->token[len++] = (char)(byte > ' ' ? byte : '?'); /* it goes into a header */
    }
    connection->token[len] = 0;
}

const char *pc_download_url(const char *url, pc_error *err) {
    static const char api[] = "/api/v1/";
    pc_bytes query = pc_bytes_of(url);
    pc_bytes whole = pc_bytes_split(&query, '?');
    const uint8_t *start = pc_bytes_find(whole, api);
    size_t base = start ? (size_t)(start - whole.data) : 0;
    pc_bytes rest = pc_bytes_slice(whole, start ? base + strlen(api) : whole.len, whole.len);
    pc_bytes kind = pc_bytes_split(&rest, '/');
    pc_bytes name = pc_bytes_split(&rest, '/');
    if (!name.len || (rest.len && !pc_bytes_is(rest, "profile"))) {
        pc_error_set(err, PC_ERR_USAGE, "%.*s: a run's URL ends in /api/v1/runs/NAME",
                     PC_BYTES_ARGS(whole));
        return NULL;
    }
    pc_connection connection;
    if (!pc_connection_for_url(&connection, pc_bytes_slice(whole, 0, base), err))
        return NULL;
    bool per_rank = false;
    while (query.len) {
        pc_bytes value = pc_bytes_split(&query, '&');
        pc_bytes key = pc_bytes_split(&value, '=');
        bool is_per_rank = pc_bytes_is(key, "per-rank");
        if (pc_bytes_is(key, "token"))
            set_token(&connection, value);
        else if (is_per_rank && pc_bytes_is(value, "all"))
            per_rank = true;
        else if (!is_per_rank || !pc_bytes_is(value, "top"))
            pc_log_warning("%.*s: a parameter is ignored; there are only per-rank=all and token=",
                           PC_BYTES_ARGS(whole)); /* not its text, which may be a token */
    }
    pc_buffer route = {0};
    pc_buffer_printf(&route, "%s%.*s/%.*s", api, PC_BYTES_ARGS(kind), PC_BYTES_ARGS(name));
    const char *file = download(&connection, pc_buffer_text(&route), per_rank, err);
    pc_buffer_free(&route);
    return file;
}

void pc_downloads_remove(void) {
    remove_files();
    to_remove = NULL;
    free(downloads.items);
    downloads = (pc_texts){0};
    pc_arena_free(&names);
}
