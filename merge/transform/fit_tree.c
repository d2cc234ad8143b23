/* The values of greatest entropy, relative to the first estimate, have a simple form. Each target
 * has a factor, a node's value is multiplied by the factors of all targets above it, and each group
 * is scaled back to its sum. The logarithms of the factors minimise a convex function, whose
 * gradient is the error of each target. L-BFGS finds them, in one pass for each step.
 *
 * A pass need not visit the tree. A scope is a node with a target, and the nodes beneath it down to
 * the next targets. They all have the same factors, so a group's nodes in one scope act as one
 * part.
 */
#include "merge/transform/fit_tree.h"

#include "base/cancel.h"
#include "base/sort.h"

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

/* Scope 0 has the nodes with no target above them. A parent comes before its children. */
typedef struct {
    uint32_t parent, target;
    double fixed; /* the value of the groups that lie wholly in it, and so cannot change */
} scope;

typedef struct {
    double self;
    uint32_t scope;
} part;

/* A group with parts in several scopes. */
typedef struct {
    double sum, scale;
    uint32_t id, end; /* `end` is that of its parts */
} group;

typedef struct {
    const pc_fit_problem *problem;
    PC_VECTOR(scope) scopes;
    PC_VECTOR(part) parts;
    PC_VECTOR(group) groups;
    uint32_t *scope_of; /* by node */
    size_t len;         /* of the targets */
    point now, trial;
    double *factors, *direction;
    double *steps[HISTORY], *changes[HISTORY]; /* of the logs and of the gradient, in a ring */
    size_t step_count;
    double *fixed;                /* beneath each target */
    double *products, *inclusive; /* by scope */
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

/* Sets the groups' scales, and adds their parts to `inclusive`. Returns their cost. */
static double scale_groups(fitter *f) {
    const part *parts = f->parts.items;
    double cost = 0;
    size_t first = 0;
    for (size_t id = 0; id < f->groups.len; id++) {
        group *g = &f->groups.items[id];
        double sum = 0;
        for (size_t i = first; i < g->end; i++)
            sum += f->products[parts[i].scope] * parts[i].self;
        double scale = g->scale = g->sum / sum;
        cost -= g->sum * log(scale);
        for (; first < g->end; first++)
            f->inclusive[parts[first].scope] += parts[first].self * scale;
    }
    return cost;
}

/* Sets the products and scales, and the cost and gradient of `p`, from its logs. */
static void evaluate(fitter *f, point *p) {
    const scope *scopes = f->scopes.items;
    f->passes++;
    p->cost = 0;
    for (size_t i = 0; i < f->len; i++) {
        double target = f->problem->targets.items[i];
        f->factors[i] = exp(p->logs[i]);
        p->cost += target * (penalty * cosh(p->logs[i]) - p->logs[i]) + f->fixed[i] * p->logs[i];
        p->gradient[i] = target * (penalty * sinh(p->logs[i]) - 1) + f->fixed[i];
    }
    f->products[0] = 1;
    for (size_t i = 1; i < f->scopes.len; i++)
        f->products[i] = f->products[scopes[i].parent] * f->factors[scopes[i].target];
    memset(f->inclusive, 0, f->scopes.len * sizeof(double));
    p->cost += scale_groups(f);
    for (size_t i = 0; i < f->scopes.len; i++)
        f->inclusive[i] *= f->products[i];
    for (size_t i = f->scopes.len; i-- > 1;) {
        f->inclusive[scopes[i].parent] += f->inclusive[i];
        p->gradient[scopes[i].target] += f->inclusive[i];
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

/* Chasing a target that cannot be met must not cost more targets than it gains. False if the first
 * estimate is to stay. */
static bool minimise(fitter *f, pc_fit_problem *problem) {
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
        return false;
    problem->missed = count_misses(f);
    return true;
}

static bool update_nodes(const fitter *f, pc_fit_problem *problem) {
    double *scales = PC_NEW_ARRAY(double, problem->groups); /* 0 for a group that cannot change */
    if (!scales)
        return false;
    for (size_t i = 0; i < f->groups.len; i++)
        scales[f->groups.items[i].id] = f->groups.items[i].scale;
    for (size_t i = 0; i < problem->nodes.len; i++) {
        pc_fit_node *node = &problem->nodes.items[i];
        if (scales[node->group] > 0)
            node->self *= f->products[f->scope_of[i]] * scales[node->group];
    }
    free(scales);
    return true;
}

static bool find_scopes(fitter *f) {
    const pc_fit_node *nodes = f->problem->nodes.items;
    f->scope_of = PC_NEW_ARRAY(uint32_t, f->problem->nodes.len);
    if (!f->scope_of || !PC_PUSH(f->scopes, (scope){0}))
        return false;
    for (size_t i = 0; i < f->problem->nodes.len; i++) {
        uint32_t outer = nodes[i].parent == PC_NONE ? 0 : f->scope_of[nodes[i].parent];
        f->scope_of[i] = nodes[i].target == PC_NONE ? outer : (uint32_t)f->scopes.len;
        if (nodes[i].target != PC_NONE && !PC_PUSH(f->scopes, (scope){outer, nodes[i].target}))
            return false;
    }
    return true;
}

/* Adds the group whose nodes are `ids`. `last_part` has each scope's latest part, plus one. */
static bool add_group(fitter *f, const uint32_t *ids, size_t count, uint32_t *last_part) {
    const pc_fit_node *nodes = f->problem->nodes.items;
    size_t first = f->parts.len;
    double sum = 0;
    for (size_t i = 0; i < count; i++) {
        uint32_t in = f->scope_of[ids[i]];
        if (last_part[in] <= first) {
            if (!PC_PUSH(f->parts, (part){0, in}))
                return false;
            last_part[in] = (uint32_t)f->parts.len;
        }
        f->parts.items[last_part[in] - 1].self += nodes[ids[i]].self;
        sum += nodes[ids[i]].self;
    }
    if (f->parts.len > first + 1)
        return PC_PUSH(f->groups, (group){sum, 1, nodes[ids[0]].group, (uint32_t)f->parts.len});
    uint32_t only = f->scope_of[ids[0]];
    f->scopes.items[only].fixed += sum;
    f->parts.len = last_part[only] = (uint32_t)first;
    return true;
}

static bool find_groups(fitter *f) {
    const pc_fit_problem *problem = f->problem;
    pc_ids order = {0};
    uint32_t *group_of = PC_NEW_ARRAY(uint32_t, problem->nodes.len);
    uint32_t *last_part = PC_NEW_ARRAY(uint32_t, f->scopes.len);
    bool ok = group_of && last_part && PC_RESERVE(order, problem->nodes.len) &&
              PC_RESERVE(f->parts, problem->nodes.len);
    for (uint32_t i = 0; ok && i < problem->nodes.len; i++) {
        group_of[i] = problem->nodes.items[i].group;
        if (problem->nodes.items[i].self > 0)
            order.items[order.len++] = i;
    }
    ok = ok && pc_sort_by_key(&order, group_of, problem->groups);
    for (size_t first = 0, end = 1; ok && first < order.len; first = end++) {
        while (end < order.len && group_of[order.items[end]] == group_of[order.items[first]])
            end++;
        ok = add_group(f, order.items + first, end - first, last_part);
    }
    free(order.items);
    free(group_of);
    free(last_part);
    return ok;
}

static void sum_fixed(fitter *f) {
    scope *scopes = f->scopes.items;
    for (size_t i = f->scopes.len; i-- > 1;) {
        scopes[scopes[i].parent].fixed += scopes[i].fixed;
        f->fixed[scopes[i].target] += scopes[i].fixed;
    }
}

static double *take_array(double **memory, size_t len) {
    *memory += len;
    return *memory - len;
}

static bool solve(fitter *f, pc_fit_problem *problem) {
    double **by_target[] = {&f->now.logs, &f->now.gradient, &f->trial.logs, &f->trial.gradient,
                            &f->factors,  &f->direction,    &f->fixed};
    double *memory = PC_NEW_ARRAY(double, (PC_COUNT(by_target) + 2 * (size_t)HISTORY) * f->len +
                                              2 * f->scopes.len);
    if (!memory)
        return false;
    double *rest = memory;
    for (size_t i = 0; i < PC_COUNT(by_target); i++)
        *by_target[i] = take_array(&rest, f->len);
    for (size_t i = 0; i < HISTORY; i++) {
        f->steps[i] = take_array(&rest, f->len);
        f->changes[i] = take_array(&rest, f->len);
    }
    f->products = take_array(&rest, f->scopes.len);
    f->inclusive = take_array(&rest, f->scopes.len);
    sum_fixed(f);
    bool ok = !minimise(f, problem) || update_nodes(f, problem);
    free(memory);
    return ok;
}

bool pc_fit_tree(pc_fit_problem *problem) {
    fitter f = {.problem = problem, .len = problem->targets.len};
    size_t work = 1 + problem->nodes.len + WORK_PER_TARGET * f.len;
    f.most_passes = PC_MIN(problem->most_passes, WORK_MAX / work);
    bool ok = find_scopes(&f) && find_groups(&f) && solve(&f, problem);
    free(f.scope_of);
    free(f.scopes.items);
    free(f.parts.items);
    free(f.groups.items);
    return ok && !pc_is_cancelled(0);
}
