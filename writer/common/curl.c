#include "base/env/origin.h"
#include "writer/common/http.h"

#include <curl/curl.h>
#include <dlfcn.h>
#include <stdio.h>

enum { CONNECT_SECONDS = 5, SILENCE_SECONDS = 30, ANSWER_MAX = 400 };
enum { HTTP_OK = 200, HTTP_BAD_REQUEST = 400, HTTP_TOO_LARGE = 413 };

static struct {
    CURLcode (*global_init)(long);
    CURL *(*easy_init)(void);
    CURLcode (*easy_setopt)(CURL *, CURLoption, ...);
    CURLcode (*easy_perform)(CURL *);
    CURLcode (*easy_getinfo)(CURL *, CURLINFO, ...);
    const char *(*easy_strerror)(CURLcode);
    void (*easy_cleanup)(CURL *);
} curl;

#define FIND(name) (curl.name = (__typeof__(curl.name))dlsym(library, "curl_" #name))

bool pc_http_load(pc_error *err) {
    void *library = dlopen("libcurl.so.4", RTLD_LAZY | RTLD_LOCAL);
    if (!library || !FIND(global_init) || !FIND(easy_init) || !FIND(easy_setopt) ||
        !FIND(easy_perform) || !FIND(easy_getinfo) || !FIND(easy_strerror) || !FIND(easy_cleanup))
        return pc_fail(err, PC_ERR_UNSUPPORTED, "%s", dlerror());
    CURLcode code = curl.global_init(CURL_GLOBAL_DEFAULT);
    return !code || pc_fail(err, PC_ERR_IO, "libcurl: %s", curl.easy_strerror(code));
}

static size_t keep_start(char *data, size_t size, size_t count, void *opaque) {
    pc_buffer *answer = opaque;
    pc_buffer_add(answer, data, PC_MIN(size * count, ANSWER_MAX - answer->len));
    return size * count;
}

static int check_cancel(void *upload, curl_off_t to_get, curl_off_t got, curl_off_t to_send,
                        curl_off_t sent) {
    (void)to_get, (void)got, (void)to_send, (void)sent;
    return *((const pc_http_upload *)upload)->is_cancelled;
}

static void set_limits(CURL *handle, const pc_http_upload *upload) {
    curl.easy_setopt(handle, CURLOPT_PROXY, ""); /* which must not see the token */
    curl.easy_setopt(handle, CURLOPT_NOSIGNAL, 1L);
    curl.easy_setopt(handle, CURLOPT_CONNECTTIMEOUT, (long)CONNECT_SECONDS);
    curl.easy_setopt(handle, CURLOPT_LOW_SPEED_LIMIT, 1L);
    curl.easy_setopt(handle, CURLOPT_LOW_SPEED_TIME, (long)SILENCE_SECONDS);
    curl.easy_setopt(handle, CURLOPT_NOPROGRESS, 0L);
    curl.easy_setopt(handle, CURLOPT_XFERINFOFUNCTION, check_cancel);
    curl.easy_setopt(handle, CURLOPT_XFERINFODATA, upload);
}

static CURLcode perform(const pc_connection *connection, const pc_http_upload *upload, long *status,
                        pc_buffer *answer) {
    char url[sizeof connection->url + 64];
    char token[sizeof connection->token + 32];
    char origin[PC_ORIGIN_LINE_MAX + 32];
    snprintf(url, sizeof url, "%s/api/v1/runs/default/ranks/%u", connection->url,
             (unsigned)upload->rank);
    snprintf(token, sizeof token, "Authorization: Bearer %s", connection->token);
    snprintf(origin, sizeof origin, PC_ORIGIN_HEADER ": %s", upload->origin);
    struct curl_slist headers[] = {{"Content-Type: application/octet-stream", &headers[1]},
                                   {origin, *connection->token ? &headers[2] : NULL},
                                   {token, NULL}};
    CURL *handle = curl.easy_init();
    if (!handle)
        return CURLE_OUT_OF_MEMORY;
    set_limits(handle, upload);
    const char *trusted = pc_connection_trust(connection);
    if (trusted)
        curl.easy_setopt(handle, CURLOPT_CAINFO, trusted);
    curl.easy_setopt(handle, CURLOPT_URL, url);
    curl.easy_setopt(handle, CURLOPT_HTTPHEADER, headers);
    curl.easy_setopt(handle, CURLOPT_POSTFIELDSIZE_LARGE, (curl_off_t)upload->body.len);
    curl.easy_setopt(handle, CURLOPT_POSTFIELDS, upload->body.data);
    curl.easy_setopt(handle, CURLOPT_CUSTOMREQUEST, "PUT");
    curl.easy_setopt(handle, CURLOPT_WRITEFUNCTION, keep_start);
    curl.easy_setopt(handle, CURLOPT_WRITEDATA, answer);
    CURLcode code = curl.easy_perform(handle);
    curl.easy_getinfo(handle, CURLINFO_RESPONSE_CODE, status);
    curl.easy_cleanup(handle);
    return code;
}

bool pc_http_put(const pc_connection *connection, const pc_http_upload *upload, pc_error *err) {
    if (!pc_connection_check_scheme(connection, err))
        return false;
    pc_buffer answer = {0};
    long status = 0;
    CURLcode code = perform(connection, upload, &status, &answer);
    pc_bytes rest = pc_buffer_bytes(&answer);
    pc_bytes words = pc_bytes_split(&rest, '\n');
    bool is_refused = status == HTTP_BAD_REQUEST || status == HTTP_TOO_LARGE;
    if (code)
        pc_error_set(err, PC_ERR_IO, "no daemon answers at %s: %s", connection->url,
                     code == CURLE_ABORTED_BY_CALLBACK ? "it stays silent"
                                                       : curl.easy_strerror(code));
    else if (status != HTTP_OK)
        pc_error_set(err, is_refused ? PC_ERR_MALFORMED : PC_ERR_IO, "HTTP %ld from %s: %.*s",
                     status, connection->url, PC_BYTES_ARGS(words));
    pc_buffer_free(&answer);
    return !code && status == HTTP_OK;
}
