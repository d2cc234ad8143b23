/* Declares the daemon's routes and what their handlers share. docs/openapi.json describes them. */
#pragma once

#include "daemon/server.h"
#include "proto/io/json/writer.h"
#include "report/registry.h"

#define PC_JSON "application/json"
#define PC_TEXT "text/plain; charset=utf-8"
#define PC_HTML "text/html; charset=utf-8"
#define PC_MSGPACK "application/x-msgpack"

typedef void pc_handler(pc_server *server, pc_request *request);

enum {
    PC_ROUTE_OPEN = 1 << 0,    /* it needs no token */
    PC_ROUTE_UPLOAD = 1 << 1,  /* it has a body */
    PC_ROUTE_PROJECT = 1 << 2, /* its name is a project's */
    PC_ROUTE_PAGE = 1 << 3,    /* its reports are the page's answers */
};

/* What the OpenAPI file says of a route. Lists are separated by spaces. */
typedef struct {
    const char *summary;    /* NULL to leave the route out */
    const char *parameters; /* their ids in openapi.c, those of the path first */
    const char *statuses;   /* of refusals, beyond those that follow from the route's flags */
    unsigned forms;         /* PC_FORM_ flags */
    const char *schema;     /* of the JSON form, in schemas.json */
    const char *types;      /* further media types */
} pc_route_doc;

/* How the routes of another tool's protocol report errors. */
typedef struct {
    void (*write)(pc_json_writer *json, unsigned status, const char *cause);
    const char *wrong_token; /* the cause of the 403 that a wrong token gets */
} pc_error_style;

typedef struct pc_route {
    const char *method;
    const char *path; /* "*" takes one part and "#" one of digits; a final slash is optional */
    pc_handler *handle;
    unsigned flags;
    pc_route_doc doc;
    const pc_error_style *errors; /* or NULL for the daemon's own */
} pc_route;

/* routes.c */
extern const pc_route pc_routes[]; /* it ends in a row of zeros */
/* For pc_http_setup. */
void pc_routes_admit(pc_request *request);
void pc_routes_handle(pc_request *request);

/* response.c */
void pc_answer_with(pc_request *request, unsigned status, const char *type, pc_buffer *body);
void pc_answer(pc_request *request, const char *type, pc_buffer *body);
void pc_refuse(pc_request *request, unsigned status, const char *cause);
/* With the status that fits the error's code. */
void pc_refuse_for(pc_request *request, const pc_error *err);
/* The run that the request's first capture names; if there is none, it answers so. */
pc_run *pc_requested_run(pc_server *server, pc_request *request);
/* The same for the run that the parameter `base` names. */
pc_run *pc_requested_base(pc_server *server, pc_request *request);
/* The run whose id is the request's first capture; if there is none, it answers so. */
pc_run *pc_numbered_run(pc_server *server, pc_request *request);
/* Reads a parameter from 0 to `most` into `*number`, if it is there; if it is bad, it answers. */
bool pc_number_parameter(pc_request *request, const char *name, uint64_t most, uint64_t *number);
bool pc_wants_text(const pc_request *request);
/* Says in headers which processes are stale, if any are. */
void pc_add_staleness(const pc_server *server, pc_request *request);

/* async_render.c: work on snapshots, off the loop. */

typedef struct pc_rendering pc_rendering;
typedef bool pc_render_function(pc_rendering *rendering, pc_error *err);
typedef void pc_render_finish(pc_rendering *rendering, const pc_error *outcome);

typedef struct {
    pc_run *const *runs; /* their sum is rendered */
    size_t count;
    pc_render_function *render;
    unsigned keep; /* the PC_KEEP_ flags that it would like beyond the usual ones */
    bool has_base; /* the last run is then the base instead */
    void *context;
    pc_render_finish *finish; /* if set, runs once on the loop, just before the answer */
} pc_render_task;

struct pc_rendering {
    pc_work work;
    const pc_server *server; /* only its options may be read */
    pc_request *request;     /* only its parameters, captures and body may be read */
    pc_run_record record;    /* of the first run */
    const pc_snapshot *snapshot, *base;
    void *context; /* the task's */

    pc_buffer out;
    const char *type;
    bool is_gzipped;

    /* The rest is private. */
    pc_render_function *render;
    pc_render_finish *finish;
    double started; /* on pc_clock_now */
    pc_error outcome, cancellation;
    size_t count, waiting;
    bool has_base, is_watched, is_deleted;
    pc_snapshot *snapshots[];
};

/* Renders and answers. The work is cancelled, as far as base/cancel.h reaches, once the client has
 * gone, the daemon stops or --max-report has passed. */
void pc_render(pc_request *request, const pc_render_task *task);

/* runs.c */
typedef PC_VECTOR(pc_run *) pc_run_list;
/* The runs of `project`, or all, the newest first. False if memory ran out. */
bool pc_list_runs(const pc_server *server, const char *project, pc_run_list *list);
pc_handler pc_api_runs, pc_api_history, pc_api_delete, pc_api_dump, pc_api_stop;
/* Answers a request of daemon/lifecycle.h that was carried out. */
void pc_api_confirm(pc_request *request, bool has_written);

/* totals.c */
pc_handler pc_api_totals;
/* Of a run that has a snapshot. */
void pc_totals_add_json(const pc_server *server, pc_run *run, pc_buffer *out);
void pc_totals_put(pc_json_writer *json, const pc_totals *totals);
bool pc_render_totals(pc_rendering *rendering, pc_error *err);

/* reports.c */
pc_handler pc_api_report, pc_api_profile, pc_api_project_totals;
/* Adds the parameters of a report's route. */
void pc_api_add_report_options(pc_report_request *request, pc_merge_options *reading,
                               pc_option_set *options);
/* The profile as a file of `format`. */
bool pc_render_as(pc_rendering *rendering, const char *format, pc_error *err);

/* uploads.c */
pc_handler pc_api_put_rank, pc_api_put_file, pc_api_add_profile;
/* Answers 429 and is false, if too many uploads are waiting. */
bool pc_has_room_for_upload(pc_server *server, pc_request *request);
/* Gives a copy of `task` to the run `name`, with the request's body if it is an upload. If it
 * fails the request is answered so; if not, by `succeed`. */
typedef void pc_success(pc_request *request, const pc_task *task, pc_run *run);
void pc_submit(pc_request *request, pc_bytes name, const pc_task *task, pc_success *succeed);
/* Calls `answer` once the requested run has a snapshot: at once and with no task, if it has one. */
void pc_answer_when_loaded(pc_server *server, pc_request *request, pc_success *answer);

/* events.c */
pc_handler pc_api_events;
void pc_events_publish(pc_server *server, pc_run *run);
/* A client whose host has gone never hangs up, and only a write finds that out. */
void pc_events_keep_alive(pc_server *server);
void pc_events_end(pc_server *server);
void pc_events_forget(pc_request *request);

/* web.c */
pc_handler pc_api_page;
/* The page holds no data, so it can also be what asks a person for the token. */
void pc_send_page(pc_request *request, unsigned status);

/* metrics.c */
pc_handler pc_api_metrics;
