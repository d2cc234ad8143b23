#include "proto/connection_file.h"

#include "base/text.h"
#include "proto/io/json/parser.h"
#include "proto/io/json/writer.h"

#include <errno.h>
#include <inttypes.h>
#include <signal.h>
#include <unistd.h>

#define FIELD(name)                                                                                \
    { #name, offsetof(pc_connection, name), sizeof((pc_connection *)0)->name }

static const struct {
    const char *key;
    size_t offset, size;
} texts[] = {FIELD(url), FIELD(token), FIELD(host), FIELD(job), FIELD(certificate)};

static void take_member(pc_json *json, pc_bytes key, pc_connection *connection) {
    size_t i = 0;
    while (i < PC_COUNT(texts) && !pc_bytes_is(key, texts[i].key))
        i++;
    pc_bytes text;
    if (pc_bytes_is(key, "pid"))
        pc_json_integer(json, "a process id", &connection->pid);
    else if (i == PC_COUNT(texts))
        pc_json_skip(json);
    else if (!pc_json_take_null(json) && pc_json_string(json, texts[i].key, &text))
        pc_label_set((char *)connection + texts[i].offset, texts[i].size, text);
}

static bool parse_connection(pc_connection *connection, pc_bytes text, pc_error *err) {
    pc_stream in = pc_stream_of_plain(text);
    pc_json json;
    pc_json_open(&json, &in, err);
    pc_json_next_document(&json);
    pc_json_enter_object(&json, "the connection");
    for (pc_bytes key; pc_json_next_key(&json, &key);)
        take_member(&json, key, connection);
    pc_json_close(&json);
    if (json.failed)
        return false;
    return *connection->url || pc_fail(err, PC_ERR_MALFORMED, "it has no url");
}

bool pc_connection_read(pc_connection *connection, const char *file, pc_error *err) {
    *connection = (pc_connection){0};
    pc_label_set(connection->file.text, sizeof connection->file.text, pc_bytes_of(file));
    pc_buffer text = {0};
    bool ok = pc_file_read(file, &text, err);
    if (ok && !parse_connection(connection, pc_buffer_bytes(&text), err))
        ok = pc_fail_in(err, "%s is not a connection file", file);
    pc_buffer_free(&text);
    return ok;
}

bool pc_connection_is_here(const pc_connection *connection) {
    char host[PC_HOST_NAME_SIZE];
    return !*connection->host || strcasecmp(connection->host, pc_host_name(host)) == 0;
}

/* Whoever has its port by now must not be sent the token. */
bool pc_connection_is_dead(const pc_connection *connection) {
    return pc_connection_is_here(connection) && connection->pid > 0 &&
           connection->pid <= INT32_MAX && kill((pid_t)connection->pid, 0) != 0 && errno == ESRCH;
}

void pc_connection_format(const pc_connection *connection, pc_buffer *out) {
    pc_json_writer json = {out};
    pc_json_begin_object(&json, NULL);
    pc_json_put_integer(&json, "pid", connection->pid);
    for (size_t i = 0; i < PC_COUNT(texts); i++) {
        const char *text = (const char *)connection + texts[i].offset;
        pc_json_put_string(&json, texts[i].key, *text ? text : NULL);
    }
    pc_json_end_object(&json);
}

static bool is_loopback(const char *url) {
    const char *host = strstr(url, "://");
    pc_bytes rest = pc_bytes_of(host ? host + 3 : url);
    return pc_bytes_starts(rest, "127.") || pc_bytes_starts(rest, "localhost") ||
           pc_bytes_starts(rest, "[::1]");
}

bool pc_connection_check_reach(const pc_connection *connection, pc_error *err) {
    const char *port = strrchr(connection->url, ':');
    if (pc_connection_is_dead(connection))
        return pc_fail(err, PC_ERR_IO, "no daemon is running: process %" PRId64 " of %s has ended",
                       connection->pid, connection->file.text);
    return pc_connection_is_here(connection) || !is_loopback(connection->url) ||
           pc_fail(err, PC_ERR_IO,
                   "the daemon is on %s and listens only on its loopback. Start it with --listen "
                   "cluster; or run `ssh -N -L %s:localhost%s %s` and add --url %s",
                   connection->host, port ? port + 1 : "", port ? port : "", connection->host,
                   connection->url);
}

bool pc_connection_check_scheme(const pc_connection *connection, pc_error *err) {
    pc_bytes url = pc_bytes_of(connection->url);
    return pc_bytes_starts(url, "http://") || pc_bytes_starts(url, "https://") ||
           pc_fail(err, PC_ERR_USAGE, "%s is not an http or https URL", connection->url);
}

bool pc_connection_check_token(const pc_connection *connection, pc_error *err) {
    return !connection->token[strspn(connection->token, PC_TOKEN_CHARACTERS)] ||
           pc_fail(err, PC_ERR_USAGE, "the token has characters that no token has");
}

const char *pc_connection_trust(const pc_connection *connection) {
    const char *given = pc_setting("PROFCONCAT_CA_FILE");
    if (given) /* even if it is missing: the system's would be more than the user chose to trust */
        return given;
    return access(connection->certificate.text, R_OK) == 0 ? connection->certificate.text : NULL;
}
