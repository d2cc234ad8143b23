#include "report/timeline/timeline.h"

#include "analysis/imbalance/function_times.h"
#include "report/registry.h"
#include "report/render/fields.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>

const char *pc_time_part_name(pc_time_part part) {
    static const char *const names[] = {"work", "ready", "blocked", "waiting"};
    return names[part];
}

void pc_rank_chart_title(const pc_rank_chart *chart, pc_buffer *out) {
    const pc_render_context *context = chart->context;
    pc_buffer_add_bytes(out, pc_metric_name(context->dictionary, context->metric));
    if (chart->function)
        pc_buffer_printf(out, " in '%s' and what it calls", chart->function);
    pc_buffer_printf(out, ", in intervals of %s", pc_figure_seconds(chart->grid->axis.width).text);
}

pc_figure pc_rank_chart_label(const pc_rank_chart *chart, size_t first, size_t end) {
    pc_figure label;
    uint32_t low = chart->matrix->ranks[first].row->number;
    uint32_t high = chart->matrix->ranks[end - 1].row->number;
    if (low == high)
        snprintf(label.text, sizeof label.text, "%" PRIu32, low);
    else
        snprintf(label.text, sizeof label.text, "%" PRIu32 "-%" PRIu32, low, high);
    return label;
}

double pc_rank_chart_tick_step(double least) {
    double power = pow(10, floor(log10(least)));
    return power * (least <= power ? 1 : least <= 2 * power ? 2 : least <= 5 * power ? 5 : 10);
}

/* To a millionth of the unit, in integers: a large job has millions of these numbers. */
static void put_part(const pc_rank_chart *chart, const pc_time_split *cell, pc_time_part part) {
    enum { MILLION = 1000000 };
    pc_render_context *context = chart->context;
    double millionths = round(pc_time_part_of(cell, part) / (double)context->scale * MILLION);
    if (chart->has[part])
        pc_json_put_exact(&context->json, NULL, (pc_value)millionths, MILLION);
    else
        pc_put_nulls(context, pc_time_part_name(part));
}

static size_t row_count(const pc_rank_chart *chart) {
    return pc_render_row_limit(chart->context->view, chart->grid->ranks, 0);
}

static void write_csv(const pc_rank_chart *chart) {
    pc_render_context *context = chart->context;
    const pc_job_axis *axis = &chart->grid->axis;
    pc_rows_begin(context, NULL, "rank,from,to,work,ready,blocked,waiting");
    for (size_t rank = 0; rank < row_count(chart); rank++) {
        for (size_t i = 0; i < axis->count; i++) {
            pc_row_begin(context);
            pc_put_integer(context, "rank", chart->matrix->ranks[rank].row->number);
            pc_put_seconds(context, "from", pc_job_axis_seconds(axis, i));
            pc_put_seconds(context, "to", pc_job_axis_seconds(axis, i + 1));
            for (pc_time_part part = 0; part < PC_PARTS; part++)
                put_part(chart, &pc_time_grid_row(chart->grid, rank)[i], part);
            pc_row_end(context);
        }
    }
}

static void write_json_row(const pc_rank_chart *chart, size_t rank) {
    pc_render_context *context = chart->context;
    pc_row_begin(context);
    pc_put_rank(context, chart->matrix->ranks[rank].row);
    for (pc_time_part part = 0; part < PC_PARTS; part++) {
        if (!chart->has[part]) {
            pc_put_nulls(context, pc_time_part_name(part));
            continue;
        }
        pc_json_begin_array(&context->json, pc_time_part_name(part));
        for (size_t i = 0; i < chart->grid->axis.count; i++)
            put_part(chart, &pc_time_grid_row(chart->grid, rank)[i], part);
        pc_json_end_array(&context->json);
    }
    pc_row_end(context);
}

static void write_json(const pc_rank_chart *chart) {
    pc_render_context *context = chart->context;
    const pc_job_axis *axis = &chart->grid->axis;
    pc_render_begin(context, false);
    pc_json_put_string(&context->json, "function", chart->function);
    pc_put_double(context, "interval", axis->width);
    pc_json_begin_array(&context->json, "intervals");
    for (size_t i = 0; i < axis->count; i++) {
        pc_json_begin_object(&context->json, NULL);
        pc_put_seconds(context, "from", pc_job_axis_seconds(axis, i));
        pc_put_seconds(context, "to", pc_job_axis_seconds(axis, i + 1));
        pc_json_end_object(&context->json);
    }
    pc_json_end_array(&context->json);
    pc_rows_begin(context, "rows", NULL);
    for (size_t rank = 0; rank < row_count(chart); rank++)
        write_json_row(chart, rank);
    pc_rows_end(context);
    pc_render_end(context);
}

static void write_chart(pc_rank_chart *chart, pc_rank_chart_writer *write) {
    const pc_render_context *context = chart->context;
    const pc_time_grid *grid = chart->grid;
    bool is_clock = pc_metric_is_clock(context->dictionary, context->metric);
    chart->has[PC_PART_WORK] = true;
    chart->has[PC_PART_WAITING] = is_clock;
    chart->has[PC_PART_BLOCKED] = chart->matrix->times.clocks.blocked != PC_NONE;
    chart->has[PC_PART_READY] = chart->matrix->times.clocks.ready != PC_NONE;
    chart->full = context->scale == PC_SECOND ? grid->axis.width * (double)PC_SECOND : 0;
    for (size_t i = 0; context->scale != PC_SECOND && i < grid->ranks * grid->axis.count; i++)
        chart->full = fmax(chart->full, grid->cells[i].work + grid->cells[i].waiting);
    chart->full = fmax(chart->full, 1);
    write(chart);
}

/* The default metric may be one that has no intervals, while another has. */
static const char *choose_metric(const pc_profile *profile, const char *asked) {
    if (asked || pc_job_axis_require(profile, NULL, &(pc_error){0}))
        return asked;
    for (uint32_t metric = 0; metric < profile->dictionary.metrics.len; metric++) {
        const char *name = (const char *)pc_metric_name(&profile->dictionary, metric).data;
        if (pc_job_axis_require(profile, name, &(pc_error){0}))
            return name;
    }
    return NULL;
}

bool pc_rank_chart_draw(pc_render_context *context, const pc_wait_rules *waits,
                        const char *function, pc_rank_chart_writer *write, pc_error *err) {
    pc_imbalance im = {0};
    pc_time_grid of_function = {0};
    pc_profile joined = {0};
    const pc_profile *profile = pc_imbalance_subject(context->profile, &joined, err);
    const char *metric = choose_metric(context->profile, context->view->metric);
    bool ok = profile && pc_job_axis_require(profile, metric, err) &&
              pc_imbalance_measure(&im, profile, metric, waits, err) &&
              (!function || pc_function_times(&im.matrix, function, &of_function, err));
    if (ok) {
        pc_render_context_set(context, profile, im.matrix.metric);
        write_chart(&(pc_rank_chart){context, &im.matrix,
                                     function ? &of_function : &im.matrix.times.grid, function},
                    write);
    }
    free(of_function.cells);
    pc_imbalance_free(&im);
    pc_profile_free(&joined);
    return ok;
}

static bool render(pc_render_context *context, const pc_report_call *call, pc_error *err) {
    static pc_rank_chart_writer *const writers[] = {
        [PC_AS_TEXT] = pc_rank_chart_write_text,
        [PC_AS_JSON] = write_json,
        [PC_AS_CSV] = write_csv,
        [PC_AS_SVG] = pc_rank_chart_write_svg,
    };
    return pc_rank_chart_draw(context, &call->request->waits, call->request->function,
                              writers[context->view->form], err);
}

/* Text goes to standard output anyway, so "-o -" asks for the picture. */
static bool prepare(pc_report_request *request, pc_error *err) {
    bool is_picture = request->output && strcmp(request->output, "-") == 0 && !request->wanted_form;
    return !is_picture || pc_report_request_want(request, PC_AS_SVG, err);
}

const pc_report pc_timeline_report = {
    .name = "timeline",
    .summary = "each rank's work and waiting as the job went on",
    .operands = "[REGEX] INPUT...",
    .description =
        "Shows for each rank and interval how long it worked, was blocked, and waited for\n"
        "other ranks. With REGEX it shows only the functions that match, and what they call.\n"
        "\n"
        "Examples:\n"
        "  profconcat timeline 'prof.%d'\n"
        "  profconcat timeline '^solve$' -o solve.svg job.pcprof\n",
    .forms = PC_FORMS_OF_TABLE | PC_FORM_SVG,
    .takes =
        PC_TAKES_METRIC | PC_TAKES_LIMIT | PC_TAKES_WAITS | PC_TAKES_WINDOW | PC_MAY_TAKE_FUNCTION,
    .needs = {PC_KEEP_RANK_MATRIX, .intervals = true},
    .prepare = prepare,
    .render = render,
};
