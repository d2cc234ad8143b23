/* Shows how each rank spent each interval of the job. */
#pragma once

#include "analysis/imbalance/imbalance.h"
#include "report/render/context.h"

typedef enum {
    PC_PART_WORK,
    PC_PART_READY,
    PC_PART_BLOCKED,
    PC_PART_WAITING,
    PC_PARTS
} pc_time_part;

typedef struct {
    pc_render_context *context;
    const pc_rank_matrix *matrix;
    const pc_time_grid *grid;
    const char *function; /* the expression that chose what is shown, or NULL for all */
    bool has[PC_PARTS];   /* whether the input can tell that part */
    double full;          /* the value of an interval that is drawn at full height */
} pc_rank_chart;

static inline double pc_time_part_of(const pc_time_split *split, pc_time_part part) {
    const double parts[] = {split->work, split->ready, split->blocked, split->waiting};
    return parts[part];
}

/* "work", "ready", "blocked" or "waiting". */
const char *pc_time_part_name(pc_time_part part);
/* "Time", or "Time in FUNCTION". The text is raw. */
void pc_rank_chart_title(const pc_rank_chart *chart, pc_buffer *out);
/* "37" or "32-63", for the ranks from place `first` up to `end`. */
pc_figure pc_rank_chart_label(const pc_rank_chart *chart, size_t first, size_t end);
/* The least of 1, 2, 5, 10, 20 and so on, or their tenths, that is not below `least`. */
double pc_rank_chart_tick_step(double least);

typedef void pc_rank_chart_writer(const pc_rank_chart *chart);
/* Measures the context's profile, or the functions in it that match, for `write`. */
bool pc_rank_chart_draw(pc_render_context *context, const pc_wait_rules *waits,
                        const char *function, pc_rank_chart_writer *write, pc_error *err);

void pc_rank_chart_write_text(const pc_rank_chart *chart);
void pc_rank_chart_write_svg(const pc_rank_chart *chart);
