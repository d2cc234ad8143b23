#include "cli/report_command.h"

#include "base/atomic_file.h"
#include "base/env/launcher.h"
#include "base/log.h"
#include "cli/network.h"
#include "job/attach/attach.h"
#include "merge/frame_name.h"

#include <glob.h>
#include <signal.h>
#include <sys/ioctl.h>
#include <unistd.h>

enum { USUAL_WIDTH = 80 };

static const char *variable(const char *name) {
    const char *value = getenv(name);
    return value ? value : "";
}

static uint32_t find_width(bool is_terminal) {
    uint32_t columns;
    struct winsize size;
    if (pc_parse_count(variable("COLUMNS"), &columns, &(pc_error){0}))
        return PC_MIN(columns, PC_WIDEST_TEXT);
    if (!is_terminal)
        return 0;
    return ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col ? size.ws_col : USUAL_WIDTH;
}

static bool locale_lacks_utf8(void) {
    static const char *const names[] = {"LC_ALL", "LC_CTYPE", "LANG"};
    for (size_t i = 0; i < PC_COUNT(names); i++)
        if (*variable(names[i]))
            return !strcasestr(variable(names[i]), "utf");
    return false;
}

/* Sets the view's width, colour and ascii from the terminal and the environment. */
static void detect_terminal(pc_render_options *view) {
    /* mpirun gives each rank a terminal of its own, wherever the output really goes. */
    bool is_terminal = isatty(STDOUT_FILENO) && !pc_launcher_detect().name;
    view->width = find_width(is_terminal);
    view->colour = is_terminal && !*variable("NO_COLOR") && strcmp(variable("TERM"), "dumb") != 0;
    view->ascii = locale_lacks_utf8();
}

bool pc_report_command_declare(pc_invocation *call, const pc_report *report, pc_error *err) {
    if (!pc_report_request_init(&call->request, report, err))
        return false;
    pc_report_request_add_options(&call->request, &call->options);
    pc_invocation_add_reading(call);
    return true;
}

static bool check_picture_name(const char *path, pc_error *err) {
    static const char *const others[] = {".png", ".jpg", ".jpeg", ".gif", ".pdf"};
    for (size_t i = 0; i < PC_COUNT(others); i++)
        if (pc_bytes_ends(pc_bytes_of(path), others[i]))
            return pc_fail(err, PC_ERR_USAGE, "pictures are SVG, so %s would be misnamed", path);
    return true;
}

/* Whether the first word is a function. Where it may be one, it is so unless it could be an input.
 * `query` has no inputs. */
static bool starts_with_function(const pc_invocation *call) {
    const pc_report_request *request = &call->request;
    const pc_texts *words = &call->job.inputs;
    if (!words->len || request->report->takes & PC_TAKES_FUNCTION)
        return words->len;
    if (!(request->report->takes & PC_MAY_TAKE_FUNCTION) || request->function)
        return false;
    if (strcmp(call->command.name, request->report->name) != 0)
        return true;
    const char *word = words->items[0];
    if (words->len < 2 || strpbrk(word, "%/") || *word == '@' || strcmp(word, "-") == 0)
        return false;
    glob_t files;
    bool is_file = glob(word, GLOB_BRACE | GLOB_NOSORT, NULL, &files) != GLOB_NOMATCH;
    globfree(&files);
    return !is_file && access(word, F_OK) != 0;
}

bool pc_report_command_finish(pc_invocation *call, pc_error *err) {
    pc_report_request *request = &call->request;
    pc_texts *words = &call->job.inputs;
    if (starts_with_function(call)) {
        if (!pc_parse_regex(words->items[0], &request->function, err))
            return false;
        memmove(words->items, words->items + 1, --words->len * sizeof *words->items);
    }
    detect_terminal(&request->view);
    if (!pc_report_request_finish(request, PC_AS_TEXT, err))
        return false;
    if (request->view.form == PC_AS_SVG && !request->output && isatty(STDOUT_FILENO) &&
        !pc_launcher_detect().name)
        return pc_fail(err, PC_ERR_USAGE, "name the SVG file with -o");
    return !request->output || check_picture_name(request->output, err);
}

int pc_report_command_write(const pc_report_request *request, pc_buffer *content) {
    const char *path = request->output ? request->output : "-";
    signal(SIGPIPE, SIG_DFL); /* a reader that has seen enough is no error, whatever we inherited */
    int status = pc_command_write(path, content);
    if (status == PC_EXIT_OK && request->view.form == PC_AS_SVG &&
        pc_bytes_ends(pc_bytes_of(path), ".html"))
        pc_log_warning(
            "%s holds an SVG picture, not HTML; to write the page, merge to that name instead",
            path);
    return status;
}

void pc_report_command_log(const pc_invocation *call, int status, const char *note) {
    if (!*note)
        return;
    if (status == PC_EXIT_REGRESSED)
        pc_log_error("beyond --fail-above: %s", note);
    else if (status == PC_EXIT_PARTIAL)
        pc_log_warning("%s", note);
    else
        pc_log_note(call->job.quiet, "%s", note);
}

static bool collect(const pc_invocation *call, pc_texts inputs, pc_merge_result *result,
                    pc_error *err) {
    pc_merge_options job = call->job; /* a view; it owns nothing */
    job.inputs = inputs;
    pc_merge_options_add_needs(&job, &call->request.needs);
    const pc_report_needs *needs = &call->request.needs;
    job.read.skips_lines = !needs->lines;
    /* A filter that found no values would be reported as matching nothing. */
    job.read.skips_values = needs->only_stacks && !pc_filter_is_active(&job.filters);
    bool ok = needs->attach
                  ? pc_attach(call->topology, &job, needs->attach, needs->look_gap, result, err)
                  : pc_pipeline_run(call->topology, &job, call->request.output, result, err);
    pc_warnings_print(&result->warnings, job.quiet);
    return ok;
}

static bool collect_all(pc_invocation *call, pc_merge_result *base, pc_merge_result *result,
                        pc_error *err) {
    pc_texts *inputs = &call->job.inputs;
    if (!pc_network_fetch(inputs, err))
        return false;
    if (!(call->request.report->takes & PC_TAKES_BASE))
        return collect(call, *inputs, result, err);
    return collect(call, (pc_texts){inputs->items, 1}, base, err) &&
           collect(call, (pc_texts){inputs->items + 1, 1}, result, err);
}

/* Straight to standard output, so that a long report is never held in memory. */
static bool print(const pc_report_request *request, const pc_report_data *data,
                  pc_report_answer *answer, pc_error *err) {
    pc_new_file file;
    signal(SIGPIPE, SIG_DFL);
    answer->out = &file.out;
    bool ok = pc_new_file_open(&file, "-", false, err) &&
              pc_report_render(request, data, answer, err) && pc_new_file_close(&file, err);
    answer->out = NULL;
    pc_new_file_discard(&file);
    return ok;
}

static int render(const pc_invocation *call, const pc_report_data *data) {
    const pc_report_request *request = &call->request;
    pc_buffer content = {0};
    pc_report_answer answer = {&content};
    pc_error err;
    bool ok = request->output ? pc_report_render(request, data, &answer, &err)
                              : print(request, data, &answer, &err);
    int status = ok ? PC_EXIT_OK : (int)pc_job_fail(&err);
    if (ok && request->output)
        status = pc_report_command_write(request, &content);
    if (status == PC_EXIT_OK) {
        status = answer.has_regressed ? PC_EXIT_REGRESSED : PC_EXIT_OK;
        pc_report_command_log(call, status, pc_message_part(&answer.note));
    }
    pc_buffer_free(&answer.note);
    pc_buffer_free(&content);
    return status;
}

/* True also if the search fails, which the report itself then says. */
static bool may_match_a_frame(const char *pattern, const pc_dictionary *dictionary) {
    pc_error err;
    pc_regex *regex = pc_regex_create(pattern, &err);
    pc_buffer scratch = {0};
    bool matches = !regex;
    for (uint32_t frame = 0; !matches && frame < dictionary->frames.len; frame++)
        matches = pc_frame_matches(regex, dictionary, frame, &scratch);
    matches = matches || !pc_regex_check(regex, &err);
    pc_buffer_free(&scratch);
    pc_regex_destroy(regex);
    return matches;
}

static void note_unused_waits(const pc_invocation *call, const pc_dictionary *dictionary) {
    const pc_wait_rules *rules = &call->request.waits;
    for (size_t i = 0; i < rules->len; i++)
        if (!may_match_a_frame(rules->patterns[i], dictionary))
            pc_log_note(call->job.quiet, "--wait%s has no effect, since no function matches '%s'",
                        rules->self_only[i] ? "-self" : "", rules->patterns[i]);
}

static int run(pc_invocation *call) {
    pc_error err;
    if (!pc_report_command_finish(call, &err))
        return pc_command_fail(&call->command, &err);
    size_t count = call->job.inputs.len;
    if (count && call->request.needs.attach)
        return pc_command_misuse(&call->command, "give either --attach or inputs, not both");
    if (!count && call->request.report->takes & PC_TAKES_FUNCTION)
        return pc_command_misuse(&call->command,
                                 "give a REGEX for the function, and then an input");
    if (!count && !call->request.needs.attach)
        return pc_command_misuse(&call->command, "no input was given");
    if (call->request.report->takes & PC_TAKES_BASE && count != 2)
        return pc_command_misuse(
            &call->command, "give two inputs, not %zu; quote a pattern that stands for many files",
            count);
    pc_merge_result base = {0};
    pc_merge_result result = {0};
    bool ok = collect_all(call, &base, &result, &err);
    if (ok)
        note_unused_waits(call, &result.profile.dictionary);
    const pc_report_data data = {&result.profile, &base.profile,
                                 .written = pc_file_statuses_oldest(&result.statuses),
                                 .is_for_command = true};
    int status = ok ? render(call, &data) : (int)pc_job_fail(&err);
    if (status == PC_EXIT_OK)
        status = (int)PC_MAX(pc_merge_result_exit(&base), pc_merge_result_exit(&result));
    pc_merge_result_free(&base);
    pc_merge_result_free(&result);
    return status;
}

static bool declare(pc_invocation *call, pc_error *err) {
    const pc_report *report = pc_report_named(pc_bytes_of(call->command.name), false);
    return pc_report_command_declare(call, report, err);
}

pc_command pc_report_command(const pc_report *report) {
    return (pc_command){
        report->name,        report->summary,    report->operands ? report->operands : "INPUT...",
        report->description, .declare = declare, .run = run};
}
