/* Reports where every rank is, and which one holds the job up. */
#include "report/where/where.h"

#include "base/clock.h"
#include "base/text.h"
#include "report/registry.h"
#include "report/render/fields.h"
#include "report/where/prefix_tree.h"
#include "report/where/verdict.h"

#include <errno.h>
#include <math.h>

typedef struct {
    double threshold; /* or 0 */
    const char *attach;
    bool all_threads;
} where_settings;

static const double usual_look_gap = 2;

/* Suspects, then the threads that stand for ranks, and of each the largest groups first. */
static int compare_groups(const void *left, const void *right, void *context) {
    const pc_where *where = context;
    const pc_stack_group *a = &where->groups.list.items[*(const uint32_t *)left];
    const pc_stack_group *b = &where->groups.list.items[*(const uint32_t *)right];
    if (a->role != b->role)
        return PC_ORDER(a->role, b->role);
    int order = PC_ORDER(pc_where_suspects(where, b), pc_where_suspects(where, a));
    if (!order)
        order = PC_ORDER(b->threads, a->threads);
    return order ? order : PC_ORDER(a, b);
}

static bool order_groups(const pc_where *where, bool all_threads, pc_ids *order, size_t *hidden) {
    const pc_stack_group *list = where->groups.list.items;
    for (uint32_t i = 0; i < where->groups.list.len; i++) {
        if (list[i].role == PC_IDLE_HELPER && !all_threads)
            *hidden += list[i].threads;
        else if (!PC_PUSH(*order, i))
            return false;
    }
    if (!order->len)
        return true;
    qsort_r(order->items, order->len, sizeof *order->items, compare_groups, (void *)where);
    /* Where most ranks are comes before everything, however many suspects there are. */
    size_t largest = 0;
    for (size_t i = 1; i < order->len && list[order->items[i]].role == PC_LEADING_THREAD; i++)
        if (list[order->items[i]].threads > list[order->items[largest]].threads)
            largest = i;
    uint32_t first = order->items[largest];
    memmove(order->items + 1, order->items, largest * sizeof *order->items);
    order->items[0] = first;
    return true;
}

bool pc_where_write_stacks(pc_render_context *context, const pc_where *where) {
    pc_ids order = {0};
    size_t hidden = 0;
    bool ok = order_groups(where, false, &order, &hidden);
    if (ok && order.len) {
        size_t shown = pc_where_write_tree(context, where, order.items, order.len, 0);
        pc_render_context_rest(context, shown, order.len, "stack");
    }
    free(order.items);
    return ok;
}

static double age_of(const pc_where *where) {
    return where->groups.seen ? fmax(pc_clock_wall() - where->groups.seen, 0) : NAN;
}

static void write_age(const pc_render_context *context, const pc_where *where,
                      const where_settings *settings) {
    double age = age_of(where);
    if (settings->attach)
        pc_render_paragraph(context, PC_PLAIN,
                            "The processes were watched for %s, so waits may have begun earlier.",
                            pc_figure_duration(where->groups.threshold).text);
    else if (age > where->groups.overdue_after)
        pc_render_paragraph(context, PC_YELLOW,
                            "The newest dump is %s old: the job has since ended or frozen.",
                            pc_figure_duration(age).text);
    else
        pc_render_paragraph(context, PC_PLAIN, "The newest dump is %s old.",
                            pc_figure_duration(age).text);
}

static void write_text(pc_render_context *context, const pc_where *where,
                       const where_settings *settings, const pc_ids *order, size_t hidden) {
    pc_render_context_flush(context, PC_BOLD);
    if (!order->len)
        return;
    write_age(context, where, settings);
    pc_buffer_add_byte(context->out, '\n');
    size_t shown = pc_where_write_tree(context, where, order->items, order->len,
                                       PC_MIN(context->view->limit, order->len));
    pc_render_context_rest(context, shown, order->len, "stack");
    if (hidden)
        pc_render_paragraph(context, PC_DIM, "(%s idle helper thread%s; --all-threads shows them)",
                            pc_figure_count((double)hidden).text, pc_plural(hidden));
}

static void put_frames(pc_render_context *context, uint32_t stack) {
    const pc_node *nodes = context->dictionary->nodes.items;
    pc_ids frames = {0};
    for (; stack != PC_ROOT; stack = nodes[stack].parent)
        if (!PC_PUSH(frames, nodes[stack].frame))
            context->out->failure = ENOMEM;
    pc_json_begin_array(&context->json, "frames");
    while (frames.len) {
        pc_json_begin_object(&context->json, NULL);
        pc_put_frame(context, frames.items[--frames.len]);
        pc_json_end_object(&context->json);
    }
    pc_json_end_array(&context->json);
    free(frames.items);
}

static void put_group(pc_render_context *context, const pc_stack_group *group) {
    pc_row_begin(context);
    pc_put_ranks(context, "ranks", &group->ranks);
    put_frames(context, group->place.stack);
    pc_put_double(context, "seconds", round(group->seconds * 1e3) / 1e3);
    pc_put_bool(context, "waiting", group->activity != PC_RUNS);
    pc_put_text(context, "state", pc_bytes_of(pc_activity_name(group->activity)));
    pc_put_integer(context, "threads", group->threads);
    pc_put_double(context, "peer", group->peer < 0 ? NAN : 1.0 * group->peer);
    pc_put_double(context, "tag", group->tag < 0 ? NAN : 1.0 * group->tag);
    pc_put_flag(context, "helper", group->role == PC_IDLE_HELPER);
    pc_row_end(context);
}

static void write_json(pc_render_context *context, const pc_where *where, const pc_ids *order) {
    const pc_stack_groups *groups = &where->groups;
    pc_json_begin_object(&context->json, NULL);
    pc_json_put_buffer(&context->json, "verdict", &context->scratch);
    pc_put_text(context, "state", pc_bytes_of(pc_job_state_name(where->state)));
    pc_put_ranks(context, "suspects", &where->suspects);
    pc_put_ranks(context, "silent", &where->silent);
    pc_put_ranks(context, "finished", &groups->finished);
    pc_put_ranks(context, "unknown", &groups->unknown);
    pc_put_double(context, "seen", groups->seen ? groups->seen : NAN);
    pc_put_double(context, "age", age_of(where));
    pc_put_double(context, "threshold", groups->threshold);
    pc_rows_begin(context, "groups", NULL);
    for (size_t i = 0; i < pc_render_row_limit(context->view, order->len, 0); i++)
        put_group(context, &groups->list.items[order->items[i]]);
    pc_rows_end(context);
    pc_json_end_object(&context->json);
}

static bool write_report(pc_render_context *context, const pc_where *where,
                         const where_settings *settings, pc_error *err) {
    context->dictionary = &context->profile->dictionary;
    if (!pc_render_context_label(context, err))
        return false;
    pc_ids order = {0};
    size_t hidden = 0;
    bool ok = order_groups(where, settings->all_threads, &order, &hidden) || pc_fail_nomem(err);
    pc_where_add_verdict(&context->scratch, where, &context->labels);
    if (ok && context->view->form == PC_AS_TEXT)
        write_text(context, where, settings, &order, hidden);
    else if (ok)
        write_json(context, where, &order);
    free(order.items);
    return ok;
}

static bool render(pc_render_context *context, const pc_report_call *call, pc_error *err) {
    const where_settings *settings = call->request->settings;
    pc_where where;
    bool ok =
        pc_where_find(&where, context->profile, &call->request->waits, settings->threshold, err) &&
        write_report(context, &where, settings, err);
    pc_where_free(&where);
    return ok;
}

static bool prepare(pc_report_request *request, pc_error *err) {
    (void)err;
    where_settings *settings = request->settings;
    if (settings->attach && !settings->threshold)
        settings->threshold = usual_look_gap;
    request->needs.attach = settings->attach;
    request->needs.look_gap = settings->threshold;
    return true;
}

static bool parse_threshold(const char *value, void *field, pc_error *err) {
    return pc_parse_seconds(value, field, err) &&
           (*(double *)field > 0 || pc_fail(err, PC_ERR_USAGE, "it must be more than 0"));
}

#define SETTING(field) offsetof(where_settings, field)

static const pc_option options[] = {
    {"attach", 0, "NAME", pc_parse_text, SETTING(attach),
     "look at your running processes of this program or\nscript, instead of reading dumps",
     PC_COMMAND_ONLY},
    {"stuck-after", 0, "SECONDS", parse_threshold, SETTING(threshold),
     "how long a rank must wait to count as stuck\n(default: at most the time between dumps; 2 "
     "with\n--attach)"},
    {"all-threads", 0, NULL, pc_parse_flag, SETTING(all_threads), "show idle helper threads too"},
    {0},
};

const pc_report pc_where_report = {
    .name = "where",
    .summary = "where every rank is now, and which holds up a hung job",
    .description =
        "Merges the current stacks of all ranks into a tree, and says whether the job makes\n"
        "progress or which ranks the others wait for. The stacks come from the dumps of\n"
        "profconcat's writers, or with --attach from the running processes.\n"
        "\n"
        "Examples:\n"
        "  profconcat query where\n"
        "  profconcat where 'prof.%d'\n"
        "\n"
        "For a job with no writer, start it on each node.\n"
        "Example:\n"
        "  srun --overlap --ntasks-per-node=1 --mpi=pmix profconcat where --attach solver\n",
    .forms = PC_FORM_TEXT | PC_FORM_JSON,
    .takes = PC_TAKES_LIMIT | PC_TAKES_WAITS,
    .options = options,
    .settings_size = sizeof(where_settings),
    .needs = {.only_stacks = true},
    .prepare = prepare,
    .render = render,
};
