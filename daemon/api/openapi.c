#include "daemon/api/openapi.h"

#include "daemon/api/api.h"
#include "proto/io/json/writer.h"

extern const pc_bytes pc_openapi_schemas; /* schemas.json, embedded by the build */

/* The parameters of the routes that are no reports. */
static const struct {
    const char *id, *name, *place, *type, *description;
} parameters[] = {
    {"run", "run", "path", "string", "a run's name; the watched files are the run `default`"},
    {"rank", "rank", "path", "integer", "the rank's number"},
    {"file", "file", "path", "string", "any name by which the client knows the file"},
    {"project", "project", "path", "string", "a project's name"},
    {"report", "report", "path", "string", "a report as for a run, with its parameters"},
    {"same-file", "file", "query", "string",
     "the file's name, as for `files`; of one name the last upload counts"},
    {"key", "Idempotency-Key", "header", "string", "a retry with the same key counts once"},
    {"origin", PC_ORIGIN_HEADER, "header", "string",
     "the origin line of a dump whose format has no room for it; see writers.md"},
    {"in-project", "project", "query", "string", "a project's name"},
    {"offset", "offset", "query", "integer", "how many runs to skip"},
    {"limit", "limit", "query", "integer", "at most 1000; 100 by default"},
    {"form", "format", "query", "string", "`json` (the default) or `text`"},
    {"format", "format", "query", "string", "any `--format` of `merge`; `pcprof` by default"},
    {"metric", "metric", "query", "string", "the metric to write, where a format holds one"},
    {"frames", "frames", "query", "string", "`full` or `name`"},
    {"per-rank", "per-rank", "query", "string",
     "`all` keeps every rank's own values in a pcprof file"},
    {"download", "download", "query", "boolean",
     "send the bytes of the file as `application/octet-stream`, for a browser to save"},
};

static const struct {
    const char *status, *description;
} refusals[] = {
    {"400", "A bad parameter or body; nothing has changed."},
    {"401", "The token is missing or wrong."},
    {"403", "The Host, the Origin or the run's name is not allowed."},
    {"404", "There is no such run."},
    {"409", "An upload conflicts with what the run holds; or there is no output, or nothing to "
            "write."},
    {"413", "The body is over --max-body."},
    {"429", "Too many uploads are waiting; try again."},
    {"500", "A file could not be read or written."},
    {"503", "There are too many connections, the answer took longer than --max-report, or the "
            "daemon is stopping."},
    {"507", "The store's disk is full."},
};

static bool has_word(const char *words, const char *word) {
    return words && pc_parse_choice(word, words, &(unsigned){0}, &(pc_error){0});
}

static void put_reference(pc_json_writer *json, const char *key, const char *kind,
                          const char *name) {
    pc_json_begin_object(json, key);
    pc_json_put_format(json, "$ref", "#/components/%s/%s", kind, name);
    pc_json_end_object(json);
}

static void put_parameter(pc_json_writer *json, const char *name, const char *place,
                          const char *type, const char *description, bool is_required) {
    pc_json_newline(json);
    pc_json_begin_object(json, NULL);
    pc_json_put_string(json, "name", name);
    pc_json_put_string(json, "in", place);
    if (is_required)
        pc_json_put_bool(json, "required", true);
    pc_json_begin_object(json, "schema");
    pc_json_put_string(json, "type", type);
    pc_json_end_object(json);
    pc_json_begin_string(json, "description");
    for (pc_bytes rest = pc_bytes_of(description); rest.len;) {
        pc_json_escape(json->out, pc_bytes_split(&rest, '\n'), false);
        pc_buffer_add_text(json->out, rest.len ? " " : "");
    }
    pc_json_end_string(json);
    pc_json_end_object(json);
}

static void put_listed_parameters(pc_json_writer *json, const char *ids) {
    for (size_t i = 0; i < PC_COUNT(parameters); i++)
        if (has_word(ids, parameters[i].id))
            put_parameter(json, parameters[i].name, parameters[i].place, parameters[i].type,
                          parameters[i].description, strcmp(parameters[i].place, "path") == 0);
}

static bool put_report_parameters(pc_json_writer *json, const pc_report *report, pc_error *err) {
    pc_report_request request;
    pc_merge_options reading = {0};
    pc_option_set options = {0};
    bool ok = pc_report_request_init(&request, report, err);
    if (ok)
        pc_api_add_report_options(&request, &reading, &options);
    for (size_t i = 0; i < options.len; i++) {
        const pc_option *option = options.items[i].option;
        const void *field = options.items[i].field;
        bool is_required = (field == &request.function && report->takes & PC_TAKES_FUNCTION) ||
                           (field == &request.base && report->takes & PC_TAKES_BASE);
        if (option->scope == PC_ANYWHERE || option->scope == PC_REQUEST_ONLY)
            put_parameter(json, option->name, "query", option->value ? "string" : "boolean",
                          option->help, is_required);
    }
    pc_report_request_free(&request);
    return ok;
}

/* `schema` is that of the JSON form. */
static void put_media_type(pc_json_writer *json, pc_bytes type, const char *schema) {
    type = pc_bytes_split(&type, ';');
    pc_json_put_key(json, type);
    pc_json_begin_object(json, NULL);
    if (schema && pc_bytes_is(type, PC_JSON))
        put_reference(json, "schema", "schemas", schema);
    pc_json_end_object(json);
}

/* `forms` has PC_FORM_ flags, and `types` further media types. */
static void put_content(pc_json_writer *json, unsigned forms, const char *types,
                        const char *schema) {
    pc_json_begin_object(json, "content");
    for (pc_form form = PC_AS_TEXT; form <= PC_AS_SVG; form++)
        if (forms & 1U << form)
            put_media_type(json, pc_bytes_of(pc_form_content_type(form)), schema);
    for (pc_bytes rest = pc_bytes_of(types ? types : ""); rest.len;)
        put_media_type(json, pc_bytes_split(&rest, ' '), NULL);
    pc_json_end_object(json);
}

static void put_responses(pc_json_writer *json, const pc_route *route, const pc_report *report) {
    const pc_route_doc *doc = &route->doc;
    const char *usual = route->flags & PC_ROUTE_OPEN     ? "503"
                        : route->flags & PC_ROUTE_UPLOAD ? "400 401 403 409 413 429 500 503 507"
                                                         : "401 403 503";
    pc_json_newline(json);
    pc_json_begin_object(json, "responses");
    pc_json_begin_object(json, "200");
    pc_json_put_string(json, "description", "Success.");
    put_content(json, report ? report->forms : doc->forms, doc->types, doc->schema);
    pc_json_end_object(json);
    for (size_t i = 0; i < PC_COUNT(refusals); i++)
        if (has_word(usual, refusals[i].status) || has_word(doc->statuses, refusals[i].status))
            put_reference(json, refusals[i].status, "responses", refusals[i].status);
    pc_json_end_object(json);
}

/* Each "*" of the route's path is named by the next of its parameters; the last by the report. */
static void put_path(pc_json_writer *json, const pc_route *route, const pc_report *report) {
    pc_buffer path = {0};
    pc_bytes ids = pc_bytes_of(route->doc.parameters ? route->doc.parameters : "");
    for (const char *c = route->path; *c; c++) {
        if (*c != '*') {
            pc_buffer_add_byte(&path, (uint8_t)*c);
        } else if (report && !c[1]) {
            pc_buffer_add_text(&path, report->name);
        } else {
            pc_bytes id = pc_bytes_split(&ids, ' ');
            pc_buffer_printf(&path, "{%.*s}", PC_BYTES_ARGS(id));
        }
    }
    pc_json_newline(json);
    pc_json_put_key(json, pc_buffer_bytes(&path));
    pc_scratch_free(&path, json->out);
}

/* `report` is NULL unless the route stands for each of the registry's. */
static bool put_operation(pc_json_writer *json, const pc_route *route, const pc_report *report,
                          pc_error *err) {
    char method[sizeof "delete"] = "";
    for (size_t i = 0; route->method[i]; i++)
        method[i] = (char)(route->method[i] - 'A' + 'a');
    put_path(json, route, report);
    pc_json_begin_object(json, NULL);
    pc_json_begin_object(json, method);
    pc_json_put_string(json, "summary",
                       report && report->summary ? report->summary : route->doc.summary);
    if (route->flags & PC_ROUTE_OPEN) {
        pc_json_begin_array(json, "security");
        pc_json_end_array(json);
    }
    pc_json_begin_array(json, "parameters");
    put_listed_parameters(json, route->doc.parameters);
    if (report && !put_report_parameters(json, report, err))
        return false;
    pc_json_end_array(json);
    if (route->flags & PC_ROUTE_UPLOAD) {
        pc_json_newline(json);
        pc_json_begin_object(json, "requestBody");
        pc_json_put_bool(json, "required", true);
        pc_json_put_string(json, "description", "A dump in any format, compressed or not.");
        put_content(json, 0, "application/octet-stream", NULL);
        pc_json_end_object(json);
    }
    put_responses(json, route, report);
    pc_json_end_object(json);
    pc_json_end_object(json);
    return true;
}

static bool put_route(pc_json_writer *json, const pc_route *route, pc_error *err) {
    if (route->handle != pc_api_report || route->flags & PC_ROUTE_PROJECT)
        return put_operation(json, route, NULL, err);
    const pc_report *report;
    for (size_t i = 0; (report = pc_report_at(i, route->flags & PC_ROUTE_PAGE)); i++)
        if (!put_operation(json, route, report, err))
            return false;
    return true;
}

static void put_components(pc_json_writer *json) {
    pc_json_newline(json);
    pc_json_begin_object(json, "components");
    pc_json_begin_object(json, "securitySchemes");
    pc_json_begin_object(json, "token");
    pc_json_put_string(json, "type", "http");
    pc_json_put_string(json, "scheme", "bearer");
    pc_json_end_object(json);
    pc_json_end_object(json);
    pc_json_begin_object(json, "responses");
    for (size_t i = 0; i < PC_COUNT(refusals); i++) {
        pc_json_newline(json);
        pc_json_begin_object(json, refusals[i].status);
        pc_json_put_string(json, "description", refusals[i].description);
        put_content(json, PC_FORM_JSON, NULL, "Error");
        pc_json_end_object(json);
    }
    pc_json_end_object(json);
    pc_json_newline(json);
    pc_json_begin_value(json, "schemas");
    pc_buffer_add_bytes(json->out, pc_openapi_schemas);
    pc_json_end_object(json);
}

bool pc_openapi_write(pc_buffer *out, pc_error *err) {
    pc_json_writer json = {out};
    pc_json_begin_object(&json, NULL);
    pc_json_put_string(&json, "openapi", "3.1.0");
    pc_json_begin_object(&json, "info");
    pc_json_put_string(&json, "title", "profconcat daemon");
    pc_json_put_string(&json, "version", "1");
    pc_json_put_string(&json, "description",
                       "api.md explains it, and lists the routes for vmprof's clients.");
    pc_json_end_object(&json);
    pc_json_begin_array(&json, "security");
    pc_json_begin_object(&json, NULL);
    pc_json_begin_array(&json, "token");
    pc_json_end_array(&json);
    pc_json_end_object(&json);
    pc_json_end_array(&json);
    pc_json_begin_object(&json, "paths");
    for (const pc_route *route = pc_routes; route->method; route++)
        if (route->doc.summary && !put_route(&json, route, err))
            return false;
    pc_json_end_object(&json);
    put_components(&json);
    pc_json_end_object(&json);
    return true;
}
