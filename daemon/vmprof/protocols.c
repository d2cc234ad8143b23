#include "daemon/vmprof/protocols.h"

#include "daemon/vmprof/handlers.h"

static void write_error(pc_json_writer *json, unsigned status, const char *cause) {
    if (status == PC_HTTP_BAD_REQUEST) {
        pc_json_begin_array(json, NULL);
        pc_json_put_string(json, NULL, cause);
        pc_json_end_array(json);
    } else {
        pc_json_begin_object(json, NULL);
        pc_json_put_string(json, "detail", cause);
        pc_json_end_object(json);
    }
}

static const pc_error_style errors = {write_error, "Invalid token."};

const pc_route pc_vmprof_routes[] = {
    {"POST", "/submit", pc_vmprof_submit, PC_ROUTE_UPLOAD},
    {"GET", "/#/cpu", pc_api_page_of_run},
    {"GET", "/#/mem", pc_api_page_of_run},
    {"GET", "/api/#/cpu", pc_vmprof_show},
    {"GET", "/api/#/meta", pc_vmprof_show},
    {"GET", "/api/#/mem", pc_vmprof_show},

    {"POST", "/api/runtime/new", pc_vmprof_new, PC_ROUTE_UPLOAD, .errors = &errors},
    {"POST", "/api/runtime/upload/cpu/*/add", pc_vmprof_add_cpu, PC_ROUTE_UPLOAD,
     .errors = &errors},
    {"POST", "/api/runtime/upload/jit/*/add", pc_vmprof_add_jit, PC_ROUTE_UPLOAD,
     .errors = &errors},
    {"POST", "/api/runtime/*/freeze", pc_vmprof_freeze, .errors = &errors},
    {"GET", "/api/flamegraph/*/get", pc_vmprof_flamegraph, .errors = &errors},
    {"GET", "/api/memorygraph/*/get", pc_vmprof_memorygraph, .errors = &errors},
    {"GET", "/api/profile", pc_vmprof_list, .errors = &errors},
    {"GET", "/api/log", pc_vmprof_list, .errors = &errors},
    {"POST", "/api/profile", pc_vmprof_add_tree, PC_ROUTE_UPLOAD, .errors = &errors},
    {"POST", "/api/log", pc_vmprof_add_tree, PC_ROUTE_UPLOAD, .errors = &errors},
    {0},
};
