/* The table of routes, and the checks that every request passes. */
#include "daemon/api/api.h"
#include "daemon/vmprof/protocols.h"

static void health(pc_server *server, pc_request *request) {
    (void)server;
    pc_buffer body = {0};
    pc_buffer_add_text(&body, "ok");
    pc_answer(request, PC_TEXT, &body);
}

enum { UPLOAD = PC_ROUTE_UPLOAD, PROJECT = PC_ROUTE_PROJECT };
enum { TEXT = PC_FORM_TEXT, JSON = PC_FORM_JSON, ANY_FORM = PC_FORMS_OF_TABLE | PC_FORM_SVG };

#define FILE_PARAMETERS " format metric frames per-rank download"
#define FILE_TYPES PC_MSGPACK " text/html application/octet-stream"

/* The first that fits is taken. */
// clang-format off
const pc_route pc_routes[] = {
    {"GET", "/api/v1/runs/*/totals", pc_api_totals, 0,
     {"a run's totals", "run form", "404", TEXT | JSON, "Totals"}},
    {"GET", "/api/v1/runs/*/history", pc_api_history, 0,
     {"totals over time, in at most 512 points", "run", "404", JSON, "History"}},
    {"GET", "/api/v1/runs/*/events", pc_api_events, 0,
     {"the totals, at once and with each change; the event `deleted` ends it", "run", "404",
      .types = "text/event-stream"}},
    {"GET", "/api/v1/runs/*/profile", pc_api_profile, 0,
     {"the run as a file; pcprof comes as msgpack with `Content-Encoding: gzip`",
      "run" FILE_PARAMETERS, "400 404", TEXT | JSON | PC_FORM_SVG, NULL, FILE_TYPES}},
    {"PUT", "/api/v1/runs/*/ranks/*", pc_api_put_rank, UPLOAD,
     {"replace a rank's cumulative dump", "run rank origin same-file in-project", NULL, JSON, "Receipt"}},
    {"PUT", "/api/v1/runs/*/files/*", pc_api_put_file, UPLOAD,
     {"add a profile, or replace the one sent under that name", "run file in-project", NULL, JSON, "Receipt"}},
    {"POST", "/api/v1/runs/*/profiles", pc_api_add_profile, UPLOAD,
     {"add a finished profile", "run key in-project", NULL, JSON, "Receipt"}},
    {"GET", "/api/v1/runs/*/*", pc_api_report, 0, {"a report", "run", "400 404", 0, "Report"}},
    {"GET", "/api/v1/runs/*/page/*", pc_api_report, PC_ROUTE_PAGE,
     {"an answer for the page of the same release", "run", "400 404", 0, "Report"}},
    {"DELETE", "/api/v1/runs/*", pc_api_delete, 0,
     {"forget a run; watched files that still exist are read again", "run", "404 500 507", JSON,
      "Done"}},
    {"GET", "/api/v1/runs", pc_api_runs, 0,
     {"the runs, the newest first", "in-project offset limit form", "400", TEXT | JSON, "Runs"}},
    {"GET", "/api/v1/projects/*/totals", pc_api_project_totals, PROJECT,
     {"the totals of a project's runs", "project form", "400 404", TEXT | JSON, "Totals"}},
    {"GET", "/api/v1/projects/*/profile", pc_api_profile, PROJECT,
     {"the sum of a project's runs as a file", "project" FILE_PARAMETERS, "400 404",
      TEXT | JSON | PC_FORM_SVG, NULL, FILE_TYPES}},
    {"GET", "/api/v1/projects/*/*", pc_api_report, PROJECT,
     {"a report on the sum of a project's runs", "project report", "400 404", ANY_FORM, "Report"}},
    {"POST", "/api/v1/dump", pc_api_dump, 0,
     {"look at the files and write the outputs", NULL, "409 500", JSON, "Done"}},
    {"POST", "/api/v1/stop", pc_api_stop, 0,
     {"dump, and end the daemon", NULL, "500", JSON, "Done"}},
    {"GET", "/health", health, PC_ROUTE_OPEN, {"whether the daemon answers", .forms = TEXT}},
    {"GET", "/metrics", pc_api_metrics, 0, {"a fixed set of series for Prometheus", .forms = TEXT}},
    {"GET", "", pc_api_page},
    {0},
};
// clang-format on

static bool matches(const char *pattern, const char *path, pc_bytes *captures) {
    for (; *pattern; pattern++) {
        if (*pattern != '*' && *pattern != '#') {
            if (*pattern != *path++)
                return false;
            continue;
        }
        size_t len = *pattern == '*' ? strcspn(path, "/") : strspn(path, "0123456789");
        if (!len)
            return false;
        *captures++ = (pc_bytes){(const uint8_t *)path, len};
        path += len;
    }
    return !*path || strcmp(path, "/") == 0;
}

/* Sets the request's route from `routes`, or else lists the methods that its path takes. */
static void find_route(const pc_route *routes, pc_request *request, pc_buffer *methods) {
    const char *method = strcmp(request->method, "HEAD") == 0 ? "GET" : request->method;
    for (const pc_route *route = routes; route->method && !request->route; route++) {
        if (!matches(route->path, request->path, request->captures))
            continue;
        if (strcmp(route->method, method) == 0)
            request->route = route;
        else if (!pc_bytes_find(pc_buffer_bytes(methods), route->method))
            pc_buffer_printf(methods, "%s%s", methods->len ? ", " : "", route->method);
    }
}

static bool is_visit(const pc_request *request) {
    const char *accept = pc_request_header(request, "Accept");
    return request->route && strcmp(request->method, "GET") == 0 &&
           !pc_bytes_starts(pc_bytes_of(request->path), "/api/") && accept &&
           strstr(accept, "text/html");
}

/* Takes the token out of a browser's address bar and history. */
static bool redirects(pc_request *request) {
    if (!is_visit(request) || request->parameters.len > 1)
        return false;
    pc_request_add_header(request, "Location", request->path);
    pc_request_answer(request, PC_HTTP_SEE_OTHER, PC_TEXT, &(pc_buffer){0});
    return true;
}

static bool lets_in(pc_server *server, pc_request *request, unsigned flags) {
    pc_error err;
    if (flags & PC_ROUTE_OPEN)
        return true;
    if (!pc_access_check_site(&server->access, request, &err)) {
        pc_refuse(request, PC_HTTP_FORBIDDEN, err.text);
        return false;
    }
    pc_credential credential = pc_access_check_token(&server->access, request);
    request->is_trusted = credential >= PC_TOKEN_IN_URL;
    if (request->is_trusted)
        return credential == PC_TOKEN_GIVEN || !redirects(request);
    if (credential == PC_WRONG_TOKEN && request->route && request->route->errors) {
        pc_refuse(request, PC_HTTP_FORBIDDEN, request->route->errors->wrong_token);
        return false;
    }
    pc_request_add_header(request, "WWW-Authenticate", "Bearer");
    if (is_visit(request)) {
        pc_send_page(request, PC_HTTP_UNAUTHORIZED);
        return false;
    }
    pc_refuse(request, PC_HTTP_UNAUTHORIZED,
              "the token is missing or wrong; it is in the daemon's connection file, and "
              "`profconcat query url` prints a URL with it");
    return false;
}

void pc_routes_admit(pc_request *request) {
    pc_server *server = request->context;
    pc_buffer methods = {0};
    find_route(pc_routes, request, &methods);
    find_route(pc_vmprof_viewer_routes, request, &methods);
    find_route(pc_vmprof_server_routes, request, &methods);
    unsigned flags = request->route ? request->route->flags : 0;
    request->keeps_body = flags & PC_ROUTE_UPLOAD;
    if (!lets_in(server, request, flags)) {
        /* It has its answer. */
    } else if (!request->route && methods.len) {
        pc_request_add_header(request, "Allow", pc_buffer_text(&methods));
        pc_refuse(request, PC_HTTP_METHOD_NOT_ALLOWED,
                  "this route takes another method: see Allow");
    } else if (!request->route) {
        pc_refuse(request, PC_HTTP_NOT_FOUND, "there is no such route");
    } else if (flags & PC_ROUTE_UPLOAD) {
        pc_has_room_for_upload(server, request);
    }
    pc_buffer_free(&methods);
}

void pc_routes_handle(pc_request *request) {
    pc_server *server = request->context;
    bool changes = !pc_request_only_reads(request);
    if (server->lifecycle.end_deadline ||
        (server->lifecycle.is_stopping && changes && request->route->handle != pc_api_stop))
        pc_refuse(request, PC_HTTP_UNAVAILABLE, PC_STOPPING);
    else if (!(request->route->flags & PC_ROUTE_UPLOAD) || pc_has_room_for_upload(server, request))
        request->route->handle(server, request);
}
