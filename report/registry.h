/* The registry of reports. A row here is a subcommand, an HTTP route, a word of `query`, a man
 * page, a completion and a part of the OpenAPI file. The page's answers are rows too.
 *
 * A caller makes a request for a report, fills it through its options from a command line or a
 * query string, finishes it, gets the data that it needs, and renders it. */
#pragma once

#include "analysis/cache.h"
#include "analysis/imbalance/wait_rules.h"
#include "base/options.h"
#include "report/render/context.h"

/* Sets of forms. */
enum {
    PC_FORM_TEXT = 1 << PC_AS_TEXT,
    PC_FORM_JSON = 1 << PC_AS_JSON,
    PC_FORM_CSV = 1 << PC_AS_CSV,
    PC_FORM_SVG = 1 << PC_AS_SVG,
    PC_FORMS_OF_TABLE = PC_FORM_TEXT | PC_FORM_JSON | PC_FORM_CSV,
};

/* The shared parameters that a report takes. */
enum {
    PC_TAKES_METRIC = 1 << 0,
    PC_TAKES_LIMIT = 1 << 1,
    PC_TAKES_WAITS = 1 << 2,
    PC_TAKES_FUNCTION = 1 << 3, /* a command's first word */
    PC_TAKES_BASE = 1 << 4,     /* a profile to compare with; a command's first input */
    PC_MAY_TAKE_BASE = 1 << 5,
    PC_TAKES_BUDGET = 1 << 6,
    PC_TAKES_WINDOW = 1 << 7,
    PC_MAY_TAKE_FUNCTION = 1 << 8, /* as --function, or as a first word that names no input */
};

/* What a report wants of a profile beyond the sums. */
typedef struct {
    unsigned keep;       /* PC_KEEP_ flags */
    bool lines;          /* the notes PC_NOTE_LINE */
    bool timeline;       /* the samples in time order */
    bool whole_series;   /* every point of a series, if there is only one rank */
    bool selects_values; /* it may scan only some functions of each rank; see pc_store_fetch */
    bool intervals;      /* values by interval, also where they take extra work */
    bool only_stacks;    /* the threads' current stacks, and not even the sums */
    const char *attach;  /* a program whose processes take the place of inputs, or NULL */
    double look_gap;     /* the seconds between the two looks at them */
} pc_report_needs;

typedef struct pc_report pc_report;

/* One request for a report. It borrows its texts. */
typedef struct {
    const pc_report *report;
    void *settings; /* what the report's own options fill */
    pc_render_options view;
    pc_wait_rules waits;
    pc_time_window window;
    unsigned window_keep;        /* the PC_KEEP_ flags of the profile that is cut from it */
    uint32_t budget;             /* of nodes, where no limit is given; 0 for none */
    const char *function, *base; /* a regular expression, and the name of a run; or NULL */
    const char *output;          /* a file, or NULL */
    unsigned wanted_form;        /* one PC_FORM_ flag, or 0 if none was asked for */
    unsigned forms;              /* those that go with the options */
    pc_report_needs needs;
} pc_report_request;

/* What a report is made from. The profiles are sorted. */
typedef struct {
    const pc_profile *profile, *base;
    pc_analysis_cache *cache, *base_cache; /* of those profiles; only the page's answers use them */
    const char *formats;                   /* for the page: what can be downloaded */
    const struct pc_source_rules *sources; /* the source files that may be shown; NULL for none */
    double written;                        /* Unix time of the oldest input, or 0 */
    bool is_for_command;                   /* it goes to the user who named the inputs */
} pc_report_data;

typedef struct {
    pc_buffer *out;
    pc_buffer note; /* a sentence for people that is no part of the report; the caller frees it */
    bool has_regressed; /* the note then says what grew beyond its limit */
} pc_report_answer;

typedef struct {
    const pc_report_request *request;
    const pc_report_data *data;
    pc_report_answer *answer;
} pc_report_call;

struct pc_report {
    const char *name;
    const char *summary;     /* a few words for lists */
    const char *operands;    /* for the usage line; NULL for the inputs alone */
    const char *description; /* for the help, with examples; each line ends in a newline */
    unsigned forms, takes;   /* PC_FORM_ and PC_TAKES_ flags */
    const pc_option *options;
    size_t settings_size;
    const void *defaults; /* of the settings; NULL for zeros */
    pc_report_needs needs;
    /* If set, runs before any data is read. It checks the settings together, and may narrow the
     * request's `forms` and add to its `needs`. */
    bool (*prepare)(pc_report_request *request, pc_error *err);
    /* The context has the profile, the view and the output, and the caller frees it. */
    bool (*render)(pc_render_context *context, const pc_report_call *call, pc_error *err);
};

/* The reports in the order of the help, or with `of_page` the page's answers. NULL past the end. */
const pc_report *pc_report_at(size_t index, bool of_page);
const pc_report *pc_report_named(pc_bytes name, bool of_page);

/* Free the request even if this fails. */
bool pc_report_request_init(pc_report_request *request, const pc_report *report, pc_error *err);
void pc_report_request_free(pc_report_request *request);
/* Adds the options that fill the request, which must not move while they are in use. */
void pc_report_request_add_options(pc_report_request *request, pc_option_set *options);
/* Asks for a form, as --json does. Fails if another has been asked for. */
bool pc_report_request_want(pc_report_request *request, pc_form form, pc_error *err);
/* Checks the request as a whole, settles `needs`, and sets `view.form`: to the wanted form, or that
 * of the output's extension, or else `usual` if the report has it. Fails with PC_ERR_USAGE. */
bool pc_report_request_finish(pc_report_request *request, pc_form usual, pc_error *err);
/* Writes the report. It does no I/O of its own, and may run on several threads at once. */
bool pc_report_render(const pc_report_request *request, const pc_report_data *data,
                      pc_report_answer *answer, pc_error *err);

/* As `format=` names a form, and its Content-Type. */
const char *pc_form_name(pc_form form);
const char *pc_form_content_type(pc_form form);

pc_option_parser pc_parse_limit;          /* uint32_t: a count, or PC_ALL_ROWS for "all" or 0 */
extern const pc_option pc_wait_options[]; /* they fill a pc_wait_rules */
