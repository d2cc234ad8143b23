/* The values of greatest entropy, relative to the first estimate, have a simple form. Each target
 * has a factor, a node's value is multiplied by the factors of all targets above it, and each group
 * is scaled back to its sum. The logarithms of the factors minimise a convex function, whose
 * gradient is the error of each target. L-BFGS finds them, in one pass over the tree for each step.
 */
#include "merge/transform/fit_tree.h"

#include "base/cancel.h"

#include <math.h>

/* The fit ends when no target is off by more than this share of itself plus the second of the
 * total. */
static const double tolerance = 0.01;
static const double slack = 1e-4;
/* A penalty on large factors keeps them finite where a target cannot be met. */
static const double penalty = 1e-7;
/* A target counts as missed if it is off by more than this share of itself. */
static const double miss_from = 0.04;
enum { HISTORY = 8 };
/* The most work for one fit, in visits of a node. A step costs about so many for each target. */
enum { WORK_MAX = 30000000, WORK_PER_TARGET = 100 };

/* The arrays are by target. */
typedef struct {
    double *logs, *gradient;
    double cost;
} point;

typedef struct {
    const pc_fit_problem *problem;
    size_t len; /* of the targets */
    point now, trial;
    double *factors, *direction;
    double *steps[HISTORY], *changes[HISTORY]; /* of the logs and of the gradient, in a ring */
    size_t step_count;
    double *group_sums, *group_scales;
    double *values, *inclusive; /* by node */
    size_t passes, most_passes;
} fitter;

static double dot(const fitter *f, const double *a, const double *b) {
    double sum = 0;
    for (size_t i = 0; i < f->len; i++)
        sum += a[i] * b[i];
    return sum;
}

static void add_scaled(const fitter *f, double *sum, const double *more, double scale) {
    for (size_t i = 0; i < f->len; i++)
        sum[i] += scale * more[i];
}

/* Sets the nodes' `values`, and the cost and gradient of `p`, from its logs. */
static void evaluate(fitter *f, point *p) {
    const pc_fit_node *nodes = f->problem->nodes.items;
    size_t count = f->problem->nodes.len;
    f->passes++;
    p->cost = 0;
    for (size_t i = 0; i < f->len; i++) {
        double target = f->problem->targets.items[i];
        f->factors[i] = exp(p->logs[i]);
        p->cost += target * (penalty * cosh(p->logs[i]) - p->logs[i]);
        p->gradient[i] = target * (penalty * sinh(p->logs[i]) - 1);
    }
    memset(f->group_scales, 0, f->problem->groups * sizeof(double));
    for (size_t i = 0; i < count; i++) { /* for now, `values` are the products of the factors */
        f->values[i] = (nodes[i].parent == PC_NONE ? 1 : f->values[nodes[i].parent]) *
                       (nodes[i].target == PC_NONE ? 1 : f->factors[nodes[i].target]);
        f->group_scales[nodes[i].group] += f->values[i] * nodes[i].self;
        f->inclusive[i] = 0;
    }
    for (size_t group = 0; group < f->problem->groups; group++) {
        if (f->group_sums[group] <= 0)
            continue;
        f->group_scales[group] = f->group_sums[group] / f->group_scales[group];
        p->cost -= f->group_sums[group] * log(f->group_scales[group]);
    }
    for (size_t i = count; i-- > 0;) {
        f->values[i] *= nodes[i].self * f->group_scales[nodes[i].group];
        f->inclusive[i] += f->values[i];
        if (nodes[i].parent != PC_NONE)
            f->inclusive[nodes[i].parent] += f->inclusive[i];
        if (nodes[i].target != PC_NONE)
            p->gradient[nodes[i].target] += f->inclusive[i];
    }
}

static size_t count_misses(const fitter *f) {
    size_t count = 0;
    for (size_t i = 0; i < f->len; i++) {
        double target = f->problem->targets.items[i];
        double error = f->now.gradient[i] - target * penalty * sinh(f->now.logs[i]);
        count += fabs(error) > miss_from * target;
    }
    return count;
}

/* The penalty lets this hold too where some targets are missed. */
static bool is_at_minimum(const fitter *f) {
    for (size_t i = 0; i < f->len; i++)
        if (fabs(f->now.gradient[i]) > tolerance * f->problem->targets.items[i] + slack)
            return false;
    return true;
}

/* The two loops of L-BFGS. Between them stands a first guess that a target's curvature is its size.
 */
static void choose_direction(fitter *f) {
    double weights[HISTORY];
    size_t first = f->step_count - PC_MIN(f->step_count, HISTORY);
    for (size_t i = 0; i < f->len; i++)
        f->direction[i] = -f->now.gradient[i];
    for (size_t n = f->step_count; n-- > first;) {
        size_t at = n % HISTORY;
        weights[at] = dot(f, f->steps[at], f->direction) / dot(f, f->steps[at], f->changes[at]);
        add_scaled(f, f->direction, f->changes[at], -weights[at]);
    }
    double scale = 1;
    if (f->step_count) {
        size_t last = (f->step_count - 1) % HISTORY;
        double norm = 0;
        for (size_t i = 0; i < f->len; i++)
            norm += f->changes[last][i] * f->changes[last][i] / f->problem->targets.items[i];
        scale = dot(f, f->steps[last], f->changes[last]) / norm;
    }
    for (size_t i = 0; i < f->len; i++)
        f->direction[i] *= scale / f->problem->targets.items[i];
    for (size_t n = first; n < f->step_count; n++) {
        size_t at = n % HISTORY;
        double back = dot(f, f->changes[at], f->direction) / dot(f, f->steps[at], f->changes[at]);
        add_scaled(f, f->direction, f->steps[at], weights[at] - back);
    }
}

/* Moves to the trial point. The cost is strictly convex, so the step has a positive curvature. */
static void accept_trial(fitter *f) {
    size_t at = f->step_count++ % HISTORY;
    for (size_t i = 0; i < f->len; i++) {
        f->steps[at][i] = f->trial.logs[i] - f->now.logs[i];
        f->changes[at][i] = f->trial.gradient[i] - f->now.gradient[i];
    }
    point before = f->now;
    f->now = f->trial;
    f->trial = before;
}

/* Shortens the step until it lowers the cost. False if the passes are spent or cancelled. */
static bool take_step(fitter *f) {
    double longest = 1;
    for (size_t i = 0; i < f->len; i++)
        longest = fmax(longest, fabs(f->direction[i]));
    double length = 1 / longest;
    while (f->passes < f->most_passes && !pc_is_cancelled(0)) {
        for (size_t i = 0; i < f->len; i++)
            f->trial.logs[i] = f->now.logs[i] + length * f->direction[i];
        evaluate(f, &f->trial);
        bool is_finite = isfinite(f->trial.cost + dot(f, f->trial.gradient, f->trial.gradient));
        if (is_finite && f->trial.cost < f->now.cost) {
            accept_trial(f);
            return true;
        }
        length /= 4;
    }
    return false;
}

/* Chasing a target that cannot be met must not cost more targets than it gains. */
static void minimise(fitter *f, pc_fit_problem *problem) {
    evaluate(f, &f->now);
    problem->missed = count_misses(f);
    while (!is_at_minimum(f)) {
        choose_direction(f);
        if (!take_step(f)) {
            evaluate(f, &f->now);
            break;
        }
    }
    if (!f->step_count || count_misses(f) > problem->missed)
        return;
    problem->missed = count_misses(f);
    for (size_t i = 0; i < problem->nodes.len; i++)
        problem->nodes.items[i].self = f->values[i];
}

static double *take_array(double **memory, size_t len) {
    *memory += len;
    return *memory - len;
}

bool pc_fit_tree(pc_fit_problem *problem) {
    fitter f = {.problem = problem, .len = problem->targets.len};
    double **by_target[] = {&f.now.logs,       &f.now.gradient, &f.trial.logs,
                            &f.trial.gradient, &f.factors,      &f.direction};
    double *memory = PC_NEW_ARRAY(double, (PC_COUNT(by_target) + 2 * (size_t)HISTORY) * f.len +
                                              2 * (problem->groups + problem->nodes.len));
    if (!memory)
        return false;
    double *rest = memory;
    for (size_t i = 0; i < PC_COUNT(by_target); i++)
        *by_target[i] = take_array(&rest, f.len);
    for (size_t i = 0; i < HISTORY; i++) {
        f.steps[i] = take_array(&rest, f.len);
        f.changes[i] = take_array(&rest, f.len);
    }
    f.group_sums = take_array(&rest, problem->groups);
    f.group_scales = take_array(&rest, problem->groups);
    f.values = take_array(&rest, problem->nodes.len);
    f.inclusive = take_array(&rest, problem->nodes.len);
    for (size_t i = 0; i < problem->nodes.len; i++)
        f.group_sums[problem->nodes.items[i].group] += problem->nodes.items[i].self;

    size_t work = 1 + problem->nodes.len + WORK_PER_TARGET * f.len;
    f.most_passes = PC_MIN(problem->most_passes, WORK_MAX / work);
    minimise(&f, problem);
    free(memory);
    return !pc_is_cancelled(0);
}
