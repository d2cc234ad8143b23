#include "report/tree.h"

#include "cli/report_command.h"

static bool parse_metric(const char *value, void *field, pc_error *err) {
    pc_tree_options *tree = field;
    if (tree->metric_count == PC_OUTLINE_METRICS)
        return pc_fail(err, PC_ERR_USAGE, "at most %d fit side by side", PC_OUTLINE_METRICS);
    tree->metrics[tree->metric_count++] = value;
    return true;
}

static bool parse_least(const char *value, void *field, pc_error *err) {
    return pc_tree_check_least(value, err) && pc_parse_text(value, field, err);
}

#define TREE(field) offsetof(pc_tree_options, field)

static const pc_option options[] = {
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

static bool prepare(pc_report *report, pc_error *err) {
    (void)err;
    const pc_tree_options *tree = report->options;
    report->job.read.timeline = tree->timeline;
    if (tree->metric_count && pc_bytes_starts(pc_bytes_of(tree->metrics[0]), "calls"))
        report->job.keep |= PC_KEEP_CALLS_SPREAD;
    return true;
}

static bool render(const pc_profile *profile, const pc_render_options *view, const void *tree,
                   pc_buffer *out, pc_error *err) {
    return pc_report_tree(profile, view, tree, out, err);
}

static int run(const pc_command *command, pc_topology *topology, char **args) {
    pc_tree_options tree = {0};
    pc_report report = {.takes = PC_TAKES_JSON | PC_TAKES_LIMIT,
                        .own = options,
                        .options = &tree,
                        .keep = PC_KEEP_FUNCTION_SPREAD | PC_KEEP_NODE_SPREAD,
                        .prepare = prepare,
                        .render = render};
    return pc_report_run(&report, command, topology, args);
}

const pc_command pc_command_tree = {
    .name = "tree",
    .summary = "the call tree",
    .usage = "tree [OPTIONS] INPUT...",
    .description =
        "Shows the call tree of all ranks, heaviest calls first. From pstats dumps, which\n"
        "have no call paths, it is an estimate, and its values are marked with ~.\n"
        "\n"
        "Examples:\n"
        "  profconcat tree --min 2% 'prof.%d'\n"
        "  profconcat tree --metric time --metric calls --depth 4 job.pcprof\n"
        "  profconcat tree --timeline --ranks 3 'rank.%d.pyisession'\n",
    .run = run,
};
