#include "report/registry.h"

/* The rows. Each is defined beside its code. */
// clang-format off
#define REPORTS(ROW)                                                                               \
    ROW(imbalance) ROW(where) ROW(timeline) ROW(top) ROW(callers) ROW(callees) ROW(lines)          \
    ROW(source) ROW(stacks) ROW(tree) ROW(total) ROW(flame) ROW(diff) ROW(memory) ROW(ranks)      \
    ROW(info)

#define PAGE_ANSWERS(ROW)                                                                          \
    ROW(page_summary) ROW(page_balance) ROW(page_heat) ROW(page_tree) ROW(page_search)             \
    ROW(page_outline) ROW(page_functions) ROW(page_function) ROW(page_diff) ROW(page_memory_plot)  \
    ROW(page_memory_stats) ROW(page_memory_table) ROW(page_rank_details) ROW(page_timeline)
// clang-format on

#define DECLARATION(name) extern const pc_report pc_##name##_report;
#define ADDRESS(name) &pc_##name##_report,
REPORTS(DECLARATION)
PAGE_ANSWERS(DECLARATION)

const pc_report *pc_report_at(size_t index, bool of_page) {
    static const pc_report *const reports[] = {REPORTS(ADDRESS)};
    static const pc_report *const page_answers[] = {PAGE_ANSWERS(ADDRESS)};
    if (of_page)
        return index < PC_COUNT(page_answers) ? page_answers[index] : NULL;
    return index < PC_COUNT(reports) ? reports[index] : NULL;
}

const pc_report *pc_report_named(pc_bytes name, bool of_page) {
    const pc_report *report;
    for (size_t i = 0; (report = pc_report_at(i, of_page)); i++)
        if (pc_bytes_is(name, report->name))
            break;
    return report;
}

/* Forms */

static const struct {
    const char *name, *extension, *content_type;
} forms[] = {
    [PC_AS_TEXT] = {"text", NULL, "text/plain; charset=utf-8"},
    [PC_AS_JSON] = {"json", ".json", "application/json"},
    [PC_AS_CSV] = {"csv", ".csv", "text/csv; charset=utf-8"},
    [PC_AS_SVG] = {"svg", ".svg", "image/svg+xml"},
};

const char *pc_form_name(pc_form form) {
    return forms[form].name;
}

const char *pc_form_content_type(pc_form form) {
    return forms[form].content_type;
}

static pc_form first_form(unsigned set) {
    return (pc_form)__builtin_ctz(set);
}

bool pc_report_request_want(pc_report_request *request, pc_form form, pc_error *err) {
    if (request->wanted_form & ~(1U << form))
        return pc_fail(err, PC_ERR_USAGE, "ask for %s or %s, not both",
                       forms[first_form(request->wanted_form)].name, forms[form].name);
    request->wanted_form = 1U << form;
    return true;
}

/* The shared options */

static bool parse_json(const char *value, void *field, pc_error *err) {
    (void)value;
    return pc_report_request_want(field, PC_AS_JSON, err);
}

static bool parse_csv(const char *value, void *field, pc_error *err) {
    (void)value;
    return pc_report_request_want(field, PC_AS_CSV, err);
}

static bool parse_format(const char *value, void *field, pc_error *err) {
    unsigned form;
    return pc_parse_choice(value, "text json csv svg", &form, err) &&
           pc_report_request_want(field, (pc_form)form, err);
}

bool pc_parse_limit(const char *value, void *field, pc_error *err) {
    *(uint32_t *)field = PC_ALL_ROWS;
    return strcmp(value, "all") == 0 || strcmp(value, "0") == 0 ||
           pc_parse_count(value, field, err) ||
           pc_fail(err, PC_ERR_USAGE, "'%s' is neither a whole number nor 'all'", value);
}

static bool parse_columns(const char *value, void *field, pc_error *err) {
    if (!pc_parse_count(value, field, err))
        return false;
    *(uint32_t *)field = PC_MIN(*(uint32_t *)field, PC_WIDEST_TEXT);
    return true;
}

static bool parse_from(const char *value, void *field, pc_error *err) {
    pc_time_window *window = field;
    window->has_from = true;
    return pc_parse_seconds(value, &window->from, err);
}

static bool parse_to(const char *value, void *field, pc_error *err) {
    pc_time_window *window = field;
    window->has_to = true;
    return pc_parse_seconds(value, &window->to, err);
}

static bool parse_wait(const char *value, void *field, pc_error *err) {
    return pc_parse_regex(value, &value, err) && pc_wait_rules_add(field, value, false, err);
}

static bool parse_wait_self(const char *value, void *field, pc_error *err) {
    return pc_parse_regex(value, &value, err) && pc_wait_rules_add(field, value, true, err);
}

const pc_option pc_wait_options[] = {
    {"wait", 0, "REGEX", parse_wait, 0,
     "count matching functions as waiting, like MPI calls;\nrepeatable"},
    {"wait-self", 0, "REGEX", parse_wait_self, 0,
     "count only the self time of matching functions as\nwaiting, and not what they call; "
     "repeatable"},
    {0},
};

#define REQUEST(field) offsetof(pc_report_request, field)

/* A report gets a row if it has one of the row's `takes` flags or one of its forms. */
// clang-format off
static const struct {
    unsigned takes, forms;
    pc_option option;
} shared_options[] = {
    {PC_TAKES_FUNCTION, 0, {"function", 0, "REGEX", pc_parse_regex, REQUEST(function),
     "the functions to show", PC_REQUEST_ONLY}},
    {PC_MAY_TAKE_FUNCTION, 0, {"function", 0, "REGEX", pc_parse_regex, REQUEST(function),
     "show only these functions, and what they call"}},
    {PC_TAKES_WINDOW, 0, {"from", 0, "SECONDS", parse_from, REQUEST(window),
     "start this many seconds after the job's start"}},
    {PC_TAKES_WINDOW, 0, {"to", 0, "SECONDS", parse_to, REQUEST(window),
     "end this many seconds after the job's start"}},
    {PC_TAKES_BASE | PC_MAY_TAKE_BASE, 0, {"base", 0, "RUN", pc_parse_text, REQUEST(base),
     "the run to compare with", PC_REQUEST_ONLY}},
    {0, PC_FORM_SVG, {"output", 'o', "FILE", pc_parse_text, REQUEST(output),
     "the file to write (default: standard output); its\nextension chooses JSON, CSV or SVG",
     PC_COMMAND_ONLY}},
    {0, PC_FORM_JSON, {"json", 0, NULL, parse_json, 0, "print JSON", PC_COMMAND_ONLY}},
    {0, PC_FORM_CSV, {"csv", 0, NULL, parse_csv, 0, "print CSV", PC_COMMAND_ONLY}},
    {PC_TAKES_METRIC, 0, {"metric", 0, "NAME", pc_parse_text, REQUEST(view.metric),
     "what to measure, such as time, calls or samples"}},
    {PC_TAKES_LIMIT, 0, {"limit", 'n', "N|all", pc_parse_limit, REQUEST(view.limit),
     "how many rows (default: a screenful of text,\nand all in other forms)"}},
    {PC_TAKES_BUDGET, 0, {"budget", 0, "N|all", pc_parse_limit, REQUEST(budget),
     "the most nodes where no limit is given (default 2000)", PC_REQUEST_ONLY}},
    {0, PC_FORMS_OF_TABLE | PC_FORM_SVG, {"format", 0, "FORM", parse_format, 0,
     "the form of the answer (default: json, if there is that form)", PC_REQUEST_ONLY}},
    {0, PC_FORM_TEXT, {"columns", 0, "N", parse_columns, REQUEST(view.width),
     "fit text to this width", PC_REQUEST_ONLY}},
    {0, PC_FORM_TEXT, {"ansi", 0, NULL, pc_parse_flag, REQUEST(view.colour),
     "colour text for a terminal", PC_REQUEST_ONLY}},
    {0, PC_FORM_TEXT, {"ascii", 0, NULL, pc_parse_flag, REQUEST(view.ascii),
     "draw text with ASCII only", PC_REQUEST_ONLY}},
};
// clang-format on

/* Requests */

bool pc_report_request_init(pc_report_request *request, const pc_report *report, pc_error *err) {
    *request = (pc_report_request){report, calloc(1, PC_MAX(report->settings_size, 1)),
                                   .forms = report->forms, .needs = report->needs};
    if (!request->settings)
        return pc_fail_nomem(err);
    if (report->defaults)
        memcpy(request->settings, report->defaults, report->settings_size);
    return true;
}

void pc_report_request_free(pc_report_request *request) {
    free(request->settings);
    request->settings = NULL;
}

void pc_report_request_add_options(pc_report_request *request, pc_option_set *options) {
    static const char title[] = "Showing";
    const pc_report *report = request->report;
    pc_options_add(options, title, report->options, request->settings);
    if (report->takes & PC_TAKES_WAITS)
        pc_options_add(options, title, pc_wait_options, &request->waits);
    for (size_t i = 0; i < PC_COUNT(shared_options); i++)
        if (report->takes & shared_options[i].takes || report->forms & shared_options[i].forms)
            pc_options_add_row(options, title, &shared_options[i].option, request);
}

/* A file has no width or colour. An option that chose a form beats the file's extension, unless
 * that would put something else under the name of a picture. */
static bool suit_output(pc_report_request *request, pc_error *err) {
    if (!request->output || strcmp(request->output, "-") == 0)
        return true;
    request->view =
        (pc_render_options){.metric = request->view.metric, .limit = request->view.limit};
    for (pc_form form = PC_AS_JSON; form <= PC_AS_SVG; form++)
        if (request->forms & 1U << form && (!request->wanted_form || form == PC_AS_SVG) &&
            pc_bytes_ends(pc_bytes_of(request->output), forms[form].extension))
            return pc_report_request_want(request, form, err);
    return true;
}

static bool choose_form(pc_report_request *request, pc_form usual, pc_error *err) {
    unsigned wanted = request->wanted_form;
    /* A picture is what a command prints where it has no other text. */
    if (wanted == PC_FORM_TEXT && request->forms == PC_FORM_SVG)
        wanted = PC_FORM_SVG;
    if (wanted & ~request->forms)
        return pc_fail(err, PC_ERR_USAGE, "%s has no form as %s%s", request->report->name,
                       forms[first_form(wanted)].name,
                       wanted & request->report->forms ? " with these options" : "");
    if (!wanted)
        wanted = request->forms & 1U << usual ? 1U << usual : request->forms;
    request->view.form = first_form(wanted);
    return true;
}

/* The window is cut from the ranks' blocks, whatever the report itself needs. */
static bool prepare_window(pc_report_request *request, pc_error *err) {
    const pc_time_window *window = &request->window;
    if (window->has_to && window->to <= window->from)
        return pc_fail(err, PC_ERR_USAGE, "--to must be later than %s",
                       window->has_from ? "--from" : "0, the start of the job");
    if (request->needs.timeline)
        return pc_fail(err, PC_ERR_USAGE,
                       "--timeline takes no window, since intervals keep no order of calls");
    request->window_keep = request->needs.keep;
    request->needs.intervals = true;
    request->needs.keep |= PC_KEEP_SELF_VALUES;
    return true;
}

bool pc_report_request_finish(pc_report_request *request, pc_form usual, pc_error *err) {
    const pc_report *report = request->report;
    if (report->takes & PC_TAKES_FUNCTION && !request->function)
        return pc_fail(err, PC_ERR_USAGE, "no REGEX is given for the function");
    if (!suit_output(request, err))
        return false;
    if (report->prepare && !report->prepare(request, err))
        return false;
    if (request->view.metric && pc_bytes_starts(pc_bytes_of(request->view.metric), "calls"))
        request->needs.keep |= PC_KEEP_CALLS_SPREAD;
    if (pc_time_window_is_set(&request->window) && !prepare_window(request, err))
        return false;
    return choose_form(request, usual, err);
}

bool pc_report_render(const pc_report_request *request, const pc_report_data *data,
                      pc_report_answer *answer, pc_error *err) {
    pc_render_context context = {data->profile, &request->view, answer->out, {answer->out}};
    pc_report_data shown = *data;
    pc_profile part = {0};
    bool ok = true;
    if (pc_time_window_is_set(&request->window)) {
        context.window = request->window;
        context.profile = shown.profile = &part;
        shown.cache = NULL;
        ok = pc_profile_cut_window(&part, data->profile, &context.window, request->view.metric,
                                   request->window_keep, err);
    }
    ok = ok && request->report->render(&context, &(pc_report_call){request, &shown, answer}, err);
    /* These have no heading to say so. */
    if (ok && context.window.has_from && !context.has_told_window) {
        pc_buffer_add_text(&answer->note, answer->note.len ? "; " : "");
        pc_buffer_add_text(&answer->note, "the window is ");
        pc_render_context_describe_window(&context, &answer->note);
    }
    pc_render_context_free(&context);
    pc_profile_free(&part);
    return ok;
}
