#include "base/clock.h"
#include "base/text.h"
#include "daemon/client/client.h"

#include <curl/curl.h>
#include <stdio.h>

/* A stop waits up to a minute for ranks that are still reading, and then saves. */
enum { CONNECT_SECONDS = 5, SILENCE_SECONDS = 180 };
/* A daemon that is only busy still answers /health, so that is asked whenever nothing moves. */
enum { STALL_SECONDS = 3, PROBE_SECONDS = 7 };

typedef struct {
    const pc_connection *connection;
    curl_off_t moved; /* bytes, either way */
    double probe_at;
} stall_check;

static size_t on_body(char *data, size_t size, size_t count, void *opaque) {
    pc_buffer *answer = opaque;
    pc_buffer_add(answer, data, size * count);
    return answer->failure ? 0 : size * count;
}

static size_t on_header(char *data, size_t size, size_t count, void *opaque) {
    pc_call *call = opaque;
    char line[sizeof call->warning];
    pc_label_set(line, sizeof line, (pc_bytes){(uint8_t *)data, size * count});
    line[strcspn(line, "\r\n")] = 0;
    char *value = strstr(line, ": ");
    if (!value)
        return size * count;
    *value = 0;
    value += 2;
    if (strcasecmp(line, PC_STALE_RANKS_HEADER) == 0)
        pc_label_set(call->stale_ranks, sizeof call->stale_ranks, pc_bytes_of(value));
    else if (strcasecmp(line, PC_WARNING_HEADER) == 0)
        pc_label_set(call->warning, sizeof call->warning, pc_bytes_of(value));
    else if (strcasecmp(line, PC_NOTE_HEADER) == 0)
        pc_label_set(call->note, sizeof call->note, pc_bytes_of(value));
    else if (strcasecmp(line, PC_EXIT_STATUS_HEADER) == 0)
        call->exit_status = (int)strtol(value, NULL, 10);
    else if (strcasecmp(line, PC_STALE_SINCE_HEADER) == 0)
        call->stale_since = strtod(value, NULL);
    return size * count;
}

static bool add_header(struct curl_slist **headers, const char *start, const char *value) {
    pc_buffer line = {0};
    pc_buffer_printf(&line, "%s%s", start, value);
    struct curl_slist *longer =
        line.failure ? NULL : curl_slist_append(*headers, pc_buffer_text(&line));
    *headers = longer ? longer : *headers;
    pc_buffer_free(&line);
    return longer;
}

/* libcurl copies texts, so only setting those can fail. It may raise SIGPIPE under
 * CURLOPT_NOSIGNAL, which is therefore left off: no other thread works meanwhile. */
static bool set_route(CURL *curl, const pc_connection *connection, const char *url) {
    const char *trusted = pc_connection_trust(connection);
    /* A site's proxy does not reach compute nodes, and must not see the token. */
    return !curl_easy_setopt(curl, CURLOPT_PROXY, "") &&
           !curl_easy_setopt(curl, CURLOPT_URL, url) &&
           (!trusted || curl_easy_setopt(curl, CURLOPT_CAINFO, trusted) != CURLE_OUT_OF_MEMORY);
}

static bool is_unresponsive(const pc_connection *connection) {
    char url[sizeof connection->url + sizeof "/health"];
    snprintf(url, sizeof url, "%s/health", connection->url);
    CURL *curl = curl_easy_init();
    if (!curl)
        return false;
    curl_easy_setopt(curl, CURLOPT_NOBODY, 1L);
    curl_easy_setopt(curl, CURLOPT_TIMEOUT, (long)PROBE_SECONDS);
    bool is_late =
        set_route(curl, connection, url) && curl_easy_perform(curl) == CURLE_OPERATION_TIMEDOUT;
    curl_easy_cleanup(curl);
    return is_late;
}

/* libcurl calls this about once a second, even while nothing moves. */
static int check_for_stall(void *opaque, curl_off_t to_get, curl_off_t got, curl_off_t to_send,
                           curl_off_t sent) {
    (void)to_get, (void)to_send;
    stall_check *check = opaque;
    bool has_moved = got + sent != check->moved;
    if (!has_moved && pc_clock_now() < check->probe_at)
        return 0;
    if (!has_moved && is_unresponsive(check->connection))
        return 1;
    check->moved = got + sent;
    check->probe_at = pc_clock_now() + STALL_SECONDS;
    return 0;
}

static bool set_options(CURL *curl, stall_check *check, pc_call *call) {
    curl_easy_setopt(curl, CURLOPT_NOPROGRESS, 0L);
    curl_easy_setopt(curl, CURLOPT_XFERINFOFUNCTION, check_for_stall);
    curl_easy_setopt(curl, CURLOPT_XFERINFODATA, check);
    curl_easy_setopt(curl, CURLOPT_CONNECTTIMEOUT, (long)CONNECT_SECONDS);
    curl_easy_setopt(curl, CURLOPT_LOW_SPEED_LIMIT, 1L);
    curl_easy_setopt(curl, CURLOPT_LOW_SPEED_TIME, (long)SILENCE_SECONDS);
    curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, on_body);
    curl_easy_setopt(curl, CURLOPT_WRITEDATA, call->answer);
    curl_easy_setopt(curl, CURLOPT_HEADERFUNCTION, on_header);
    curl_easy_setopt(curl, CURLOPT_HEADERDATA, call);
    if (strcmp(call->method, "GET") == 0)
        return true;
    /* The body is not copied; were it NULL, libcurl would read standard input. */
    curl_easy_setopt(curl, CURLOPT_POSTFIELDSIZE_LARGE, (curl_off_t)call->body.len);
    curl_easy_setopt(curl, CURLOPT_POSTFIELDS, call->body.len ? (const char *)call->body.data : "");
    return !curl_easy_setopt(curl, CURLOPT_CUSTOMREQUEST, call->method);
}

static bool add_headers(struct curl_slist **headers, const pc_connection *connection,
                        const pc_call *call) {
    if (*connection->token && !add_header(headers, "Authorization: Bearer ", connection->token))
        return false;
    if (call->origin && !add_header(headers, PC_ORIGIN_HEADER ": ", call->origin))
        return false;
    if (call->key && !add_header(headers, "Idempotency-Key: ", call->key))
        return false;
    return add_header(headers, "Content-Type: ", "application/octet-stream");
}

/* A failure that may pass, so that another try is worthwhile, is PC_ERR_TIMEOUT. */
static bool perform(CURL *curl, const pc_connection *connection, pc_call *call, pc_error *err) {
    char cause[CURL_ERROR_SIZE] = "";
    curl_easy_setopt(curl, CURLOPT_ERRORBUFFER, cause);
    CURLcode code = curl_easy_perform(curl);
    curl_easy_getinfo(curl, CURLINFO_RESPONSE_CODE, &call->status);
    curl_easy_setopt(curl, CURLOPT_ERRORBUFFER, NULL);
    call->is_silent = code == CURLE_ABORTED_BY_CALLBACK || code == CURLE_OPERATION_TIMEDOUT;
    if (code == CURLE_OK)
        return true;
    if (code == CURLE_ABORTED_BY_CALLBACK)
        snprintf(cause, sizeof cause, "it stays silent; is its job suspended?");
    bool is_transient = code == CURLE_SEND_ERROR || code == CURLE_RECV_ERROR ||
                        code == CURLE_GOT_NOTHING || code == CURLE_PARTIAL_FILE || call->is_silent;
    return pc_fail(err, is_transient ? PC_ERR_TIMEOUT : PC_ERR_IO, "no daemon answers at %s: %s",
                   connection->url, *cause ? cause : curl_easy_strerror(code));
}

bool pc_transport_call(const pc_connection *connection, pc_call *call, pc_error *err) {
    if (!pc_connection_check_scheme(connection, err))
        return false;
    pc_buffer url = {0};
    pc_buffer_printf(&url, "%s%s", connection->url, call->path);
    struct curl_slist *headers = NULL;
    CURL *curl = curl_easy_init();
    stall_check check = {connection, .moved = -1};
    bool ok = curl && !url.failure && set_route(curl, connection, pc_buffer_text(&url));
    if (ok && set_options(curl, &check, call) && add_headers(&headers, connection, call)) {
        curl_easy_setopt(curl, CURLOPT_HTTPHEADER, headers);
        ok = perform(curl, connection, call, err);
    } else {
        ok = pc_fail_nomem(err);
    }
    curl_easy_cleanup(curl);
    curl_slist_free_all(headers);
    pc_buffer_free(&url);
    return ok;
}
