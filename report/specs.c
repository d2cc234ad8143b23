/* The rows of the registry. */
#include "analysis/memory/allocations.h"
#include "merge/annotations.h"
#include "merge/lookup.h"
#include "report/callers_callees.h"
#include "report/diff.h"
#include "report/flame/options.h"
#include "report/imbalance.h"
#include "report/info.h"
#include "report/lines.h"
#include "report/ranks.h"
#include "report/registry.h"
#include "report/selection_options.h"
#include "report/stacks.h"
#include "report/top.h"
#include "report/total.h"
#include "report/tree.h"

//// report/top.c

static const pc_option top_options[] = {PC_SELECTION_OPTIONS(pc_top_options), {0}};

static bool prepare_top(pc_report_request *request, pc_error *err) {
    const pc_top_options *top = request->settings;
    if (top->as_pstats)
        return pc_prepare_pstats_text(request, err);
    request->needs.keep |= PC_KEEP_FUNCTION_SPREAD;
    return true;
}

static bool render_top(const pc_report_request *request, const pc_report_data *data,
                       pc_report_answer *answer, pc_error *err) {
    return pc_report_top(data->profile, &request->view, request->settings, answer->out, err);
}

const pc_report pc_top_report = {
    .name = "top",
    .summary = "the functions that cost most",
    .description = "Lists functions with their calls and their self and cumulative values, summed\n"
                   "over ranks. Min, mean and max are of one rank's self value.\n"
                   "\n"
                   "Examples:\n"
                   "  profconcat top 'prof.%d'\n"
                   "  profconcat top --sort cumulative,name --restrict solver -n 10 job.pcprof\n",
    .forms = PC_FORMS_OF_TABLE,
    .takes = PC_TAKES_METRIC | PC_TAKES_LIMIT,
    .options = top_options,
    .settings_size = sizeof(pc_top_options),
    .prepare = prepare_top,
    .render = render_top,
};

//// report/callers_callees.c

static bool parse_all(const char *value, void *field, pc_error *err) {
    (void)value;
    (void)err;
    *(pc_relation *)field = PC_BENEATH;
    return true;
}

/* The first is for callees only. */
static const pc_option calls_options[] = {
    {"all", 0, NULL, parse_all, offsetof(pc_calls_options, relation),
     "everything beneath, each function once per stack"},
    PC_SELECTION_OPTIONS(pc_calls_options),
    {0},
};

static bool prepare_calls(pc_report_request *request, pc_error *err) {
    pc_calls_options *calls = request->settings;
    calls->pattern = request->function;
    if (calls->as_pstats && calls->relation == PC_BENEATH)
        return pc_fail(err, PC_ERR_USAGE, "pstats has no table for --all");
    return !calls->as_pstats || pc_prepare_pstats_text(request, err);
}

static bool render_calls(const pc_report_request *request, const pc_report_data *data,
                         pc_report_answer *answer, pc_error *err) {
    return pc_report_calls(data->profile, &request->view, request->settings, answer->out, err);
}

const pc_report pc_callers_report = {
    .name = "callers",
    .summary = "who calls a function",
    .operands = "REGEX INPUT...",
    .description = "Lists the direct callers of each function whose name, or file:line(name),\n"
                   "matches REGEX, with what it cost when called from there.\n"
                   "\n"
                   "Example:\n"
                   "  profconcat callers '^solve$' 'prof.%d'\n",
    .forms = PC_FORMS_OF_TABLE,
    .takes = PC_TAKES_METRIC | PC_TAKES_LIMIT | PC_TAKES_FUNCTION,
    .options = calls_options + 1,
    .settings_size = sizeof(pc_calls_options),
    .defaults = &(const pc_calls_options){.relation = PC_CALLERS},
    .prepare = prepare_calls,
    .render = render_calls,
};

const pc_report pc_callees_report = {
    .name = "callees",
    .summary = "what a function calls",
    .operands = "REGEX INPUT...",
    .description = "Lists the direct callees of each function whose name, or file:line(name),\n"
                   "matches REGEX, with what they cost when called from it.\n"
                   "\n"
                   "Example:\n"
                   "  profconcat callees --all '^solve$' 'prof.%d'\n",
    .forms = PC_FORMS_OF_TABLE,
    .takes = PC_TAKES_METRIC | PC_TAKES_LIMIT | PC_TAKES_FUNCTION,
    .options = calls_options,
    .settings_size = sizeof(pc_calls_options),
    .defaults = &(const pc_calls_options){.relation = PC_CALLEES},
    .prepare = prepare_calls,
    .render = render_calls,
};

//// report/lines.c

static bool render_lines(const pc_report_request *request, const pc_report_data *data,
                         pc_report_answer *answer, pc_error *err) {
    return pc_report_lines(data->profile, &request->view, request->function, answer->out, err);
}

const pc_report pc_lines_report = {
    .name = "lines",
    .summary = "a function's values line by line",
    .operands = "REGEX INPUT...",
    .description = "Lists the lines, and the JIT's machine code, of each function whose name, or\n"
                   "file:line(name), matches REGEX. A line's value includes what it calls.\n"
                   "\n"
                   "Example:\n"
                   "  profconcat lines '^stencil$' 'rank.%d.pyisession'\n",
    .forms = PC_FORMS_OF_TABLE,
    .takes = PC_TAKES_METRIC | PC_TAKES_LIMIT | PC_TAKES_FUNCTION,
    .render = render_lines,
};

//// report/stacks.c

static bool render_stacks(const pc_report_request *request, const pc_report_data *data,
                          pc_report_answer *answer, pc_error *err) {
    return pc_report_stacks(data->profile, &request->view, answer->out, err);
}

const pc_report pc_stacks_report = {
    .name = "stacks",
    .summary = "the heaviest whole stacks",
    .description =
        "Lists the stacks in which most was measured, one frame a line, the outermost first.\n"
        "\n"
        "Example:\n"
        "  profconcat stacks -n 3 'spy.%d.txt'\n",
    .forms = PC_FORMS_OF_TABLE,
    .takes = PC_TAKES_METRIC | PC_TAKES_LIMIT,
    .render = render_stacks,
};

//// report/total.c

static bool render_total(const pc_report_request *request, const pc_report_data *data,
                         pc_report_answer *answer, pc_error *err) {
    uint32_t metric;
    if (!pc_profile_choose_metric(data->profile, request->view.metric, &metric, err))
        return false;
    if (request->view.form == PC_AS_TEXT && pc_is_upper_bound(data->profile, metric))
        pc_buffer_add_text(&answer->note, "this is the " PC_UPPER_BOUND_LABEL);
    return pc_report_total(data->profile, &request->view, answer->out, err);
}

const pc_report pc_total_report = {
    .name = "total",
    .summary = "one number, for scripts",
    .description =
        "Prints the sum of one metric over all ranks, in its base unit: seconds, bytes or\n"
        "a count.\n"
        "\n"
        "Example:\n"
        "  profconcat total --metric calls 'prof.%d'\n",
    .forms = PC_FORM_TEXT | PC_FORM_JSON,
    .takes = PC_TAKES_METRIC,
    .render = render_total,
};

//// report/info.c

static bool render_info(const pc_report_request *request, const pc_report_data *data,
                        pc_report_answer *answer, pc_error *err) {
    return pc_report_info(data->profile, &request->view, answer->out, err);
}

const pc_report pc_info_report = {
    .name = "info",
    .summary = "what a file is and holds",
    .description =
        "Tells the format, ranks, hosts, metrics and size of the inputs, taken together.\n"
        "\n"
        "Example:\n"
        "  profconcat info job.pcprof\n",
    .forms = PC_FORM_TEXT | PC_FORM_JSON,
    .render = render_info,
};

//// report/imbalance.c

static bool render_imbalance(const pc_report_request *request, const pc_report_data *data,
                             pc_report_answer *answer, pc_error *err) {
    return pc_report_imbalance(data->profile, &request->view, &request->waits, answer->out, err);
}

const pc_report pc_imbalance_report = {
    .name = "imbalance",
    .summary = "which rank is slow, and where",
    .description =
        "Tells work from waiting, and lists the work by its excess: the largest self value\n"
        "of any rank less the mean, which is the most that balancing it could win.\n"
        "\n"
        "Examples:\n"
        "  profconcat imbalance 'prof.%d'\n"
        "  profconcat imbalance --wait '^halo_exchange$' job.pcprof\n",
    .forms = PC_FORMS_OF_TABLE,
    .takes = PC_TAKES_METRIC | PC_TAKES_LIMIT | PC_TAKES_WAITS,
    .needs = {PC_KEEP_RANK_MATRIX},
    .render = render_imbalance,
};

//// report/ranks.c

static bool render_ranks(const pc_report_request *request, const pc_report_data *data,
                         pc_report_answer *answer, pc_error *err) {
    return pc_report_ranks(data->profile, &request->view, &request->waits, answer->out, err);
}

const pc_report pc_ranks_report = {
    .name = "ranks",
    .summary = "each rank's state, total and waiting",
    .description =
        "Lists each rank with its state (read, cut, empty or unreadable), its host, its\n"
        "total and how much of that it waited.\n"
        "\n"
        "Example:\n"
        "  profconcat ranks --csv 'prof.%h.%d'\n",
    .forms = PC_FORMS_OF_TABLE,
    .takes = PC_TAKES_METRIC | PC_TAKES_LIMIT | PC_TAKES_WAITS,
    .needs = {PC_KEEP_RANK_MATRIX},
    .render = render_ranks,
};

//// report/tree.c

static bool parse_metric(const char *value, void *field, pc_error *err) {
    pc_tree_options *tree = field;
    if (tree->metric_count == PC_COUNT(tree->metrics))
        return pc_fail(err, PC_ERR_USAGE, "at most %zu fit side by side", PC_COUNT(tree->metrics));
    tree->metrics[tree->metric_count++] = value;
    return true;
}

static bool parse_least(const char *value, void *field, pc_error *err) {
    return pc_tree_check_least(value, err) && pc_parse_text(value, field, err);
}

#define TREE(field) offsetof(pc_tree_options, field)

static const pc_option tree_options[] = {
    {"metric", 0, "NAME", parse_metric, 0, "what to measure; repeat it for several columns"},
    {"self", 0, NULL, pc_parse_flag, TREE(self), "show self values, not inclusive ones"},
    {"depth", 0, "N", pc_parse_count, TREE(depth), "show N levels below the top"},
    {"min", 0, "N%|VALUE", parse_least, TREE(least),
     "leave out smaller subtrees (default: 1% in long text)"},
    {"names-only", 0, NULL, pc_parse_flag, TREE(names_only),
     "show function names and nothing else"},
    {"trim", 0, NULL, pc_parse_flag, TREE(trim), "start at the program's own top level"},
    {"collapse-recursion", 0, NULL, pc_parse_flag, TREE(collapse_recursion),
     "make a function that calls itself one node"},
    {"show-all", 0, NULL, pc_parse_flag, TREE(show_all),
     "show small subtrees, and the frames that\npyinstrument hides"},
    {"timeline", 0, NULL, pc_parse_flag, TREE(timeline), "one rank's calls in time order"},
    {0},
};

static bool prepare_tree(pc_report_request *request, pc_error *err) {
    (void)err;
    const pc_tree_options *tree = request->settings;
    request->view.metric = tree->metrics[0];
    request->needs.timeline = request->needs.detail = tree->timeline;
    return true;
}

static bool render_tree(const pc_report_request *request, const pc_report_data *data,
                        pc_report_answer *answer, pc_error *err) {
    return pc_report_tree(data->profile, &request->view, request->settings, answer->out, err);
}

const pc_report pc_tree_report = {
    .name = "tree",
    .summary = "the call tree",
    .description =
        "Shows the call tree of all ranks, heaviest calls first. From pstats dumps, which\n"
        "have no call paths, it is an estimate, and its values are marked with ~.\n"
        "\n"
        "Examples:\n"
        "  profconcat tree --min 2% 'prof.%d'\n"
        "  profconcat tree --metric time --metric calls --depth 4 job.pcprof\n"
        "  profconcat tree --timeline --ranks 3 'rank.%d.pyisession'\n",
    .forms = PC_FORM_TEXT | PC_FORM_JSON,
    .takes = PC_TAKES_LIMIT,
    .options = tree_options,
    .settings_size = sizeof(pc_tree_options),
    .request_limit = 2000,
    .needs = {PC_KEEP_FUNCTION_SPREAD | PC_KEEP_NODE_SPREAD},
    .prepare = prepare_tree,
    .render = render_tree,
};

//// report/diff.c

static bool parse_percent(const char *value, void *field, pc_error *err) {
    pc_bytes number = pc_bytes_of(value);
    number.len -= pc_bytes_ends(number, "%");
    return (pc_value_parse(number, PC_ONE, field) && *(pc_value *)field >= 0) ||
           pc_fail(err, PC_ERR_USAGE, "'%s' is not a percentage such as 5", value);
}

static bool parse_growth(const char *value, void *field, pc_error *err) {
    pc_diff_options *diff = field;
    diff->judges = true;
    return parse_percent(value, &diff->limits.growth, err);
}

static const pc_option diff_options[] = {
    {"fail-above", 0, "PERCENT", parse_growth, 0, "exit 4 if the total or a function grew by more"},
    {"noise-floor", 0, "PERCENT", parse_percent, offsetof(pc_diff_options, limits.noise),
     "overlook growth up to this share of the total\n(default 1)"},
    PC_FLAME_OPTIONS(offsetof(pc_diff_options, flame)),
    {0},
};

static bool prepare_diff(pc_report_request *request, pc_error *err) {
    pc_diff_options *diff = request->settings;
    const pc_flame_options *flame = &diff->flame;
    if (request->output && !request->wanted_form)
        request->wanted_form = PC_FORM_SVG;
    diff->as_flame = request->wanted_form == PC_FORM_SVG;
    if (!diff->as_flame &&
        (flame->title || flame->count_name || flame->width || flame->inverted || flame->reverse))
        return pc_fail(err, PC_ERR_USAGE,
                       "the options of a picture need -o FILE.svg, or format=svg over HTTP");
    return true;
}

static bool render_diff(const pc_report_request *request, const pc_report_data *data,
                        pc_report_answer *answer, pc_error *err) {
    if (!pc_report_diff(data->base, data->profile, &request->view, request->settings, answer->out,
                        &answer->note, err))
        return false;
    answer->has_regressed = answer->note.len;
    return true;
}

const pc_report pc_diff_report = {
    .name = "diff",
    .summary = "what grew and shrank between two runs",
    .operands = "BEFORE AFTER",
    .description =
        "Compares two runs function by function. Each is a file, a directory or a quoted\n"
        "pattern. Moved lines and other path prefixes still match, and runs of different\n"
        "sizes are compared by the mean of one rank. With -o it draws a differential flame\n"
        "graph, unless the name ends in .json or .csv.\n"
        "\n"
        "Examples:\n"
        "  profconcat diff old.pcprof 'prof.%d'\n"
        "  profconcat diff old/ new/ -o change.svg\n"
        "  profconcat diff --fail-above 10 main.pcprof branch.pcprof\n",
    .forms = PC_FORMS_OF_TABLE | PC_FORM_SVG,
    .takes = PC_TAKES_METRIC | PC_TAKES_LIMIT | PC_TAKES_BASE,
    .options = diff_options,
    .settings_size = sizeof(pc_diff_options),
    .defaults = &(const pc_diff_options){.limits.noise = PC_USUAL_NOISE},
    .prepare = prepare_diff,
    .render = render_diff,
};
