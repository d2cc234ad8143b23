/* With no server there is never a request, so only starting does anything. */
#include "daemon/http/server.h"

#pragma GCC diagnostic ignored "-Wunused-parameter"
/* NOLINTBEGIN(misc-unused-parameters): stand-ins */

pc_http *pc_http_start(uv_loop_t *loop, const pc_http_setup *setup, pc_error *err) {
    pc_error_set(err, PC_ERR_UNSUPPORTED,
                 "this profconcat was built without the libmicrohttpd library, which serve needs");
    return NULL;
}

void pc_http_flush(pc_http *http) {
}

void pc_http_finish(pc_http *http) {
}

size_t pc_http_connections(const pc_http *http) {
    return 0;
}

const char *pc_request_header(const pc_request *request, const char *name) {
    return NULL;
}

const char *pc_request_cookie(const pc_request *request, const char *name) {
    return NULL;
}

bool pc_request_is_abandoned(const pc_request *request) {
    return false;
}

bool pc_request_unwrap_form(pc_request *request, const char *name, pc_error *err) {
    return true;
}

void pc_request_add_header(pc_request *request, const char *name, const char *value) {
}

void pc_request_answer(pc_request *request, unsigned status, const char *type, pc_buffer *body) {
}

bool pc_request_begin_stream(pc_request *request, const char *type) {
    return false;
}

void pc_request_send(pc_request *request, pc_bytes bytes) {
}

void pc_request_end_stream(pc_request *request) {
}
/* NOLINTEND(misc-unused-parameters) */
