#include "analysis/imbalance/stuck.h"

/* The first suspect's group, or with no suspect the one that all ranks are in. NULL if the suspect
 * has left no stack. */
static const pc_stack_group *blamed_group(const pc_where *where) {
    const pc_stack_groups *groups = &where->groups;
    for (size_t i = 0; i < groups->leaders.len; i++)
        if (!where->suspects.len || groups->leaders.items[i].rank == where->suspects.items[0].first)
            return &groups->list.items[groups->leaders.items[i].group];
    return NULL;
}

/* A current stack has running lines, while values belong to the frame of the function's first. */
static uint32_t measured_frame(const pc_rank_matrix *matrix, uint32_t frame) {
    const pc_frame *frames = matrix->profile->dictionary.frames.items;
    for (uint32_t above = frame; above != PC_NONE && frames[above].file == frames[frame].file;
         above--)
        if (frames[above].name == frames[frame].name &&
            PC_FIND(matrix->graph.functions, pc_stat, above))
            return above;
    return frame;
}

bool pc_imbalance_find_stuck(pc_imbalance *imbalance, const pc_wait_rules *rules, pc_error *err) {
    const pc_rank_matrix *matrix = &imbalance->matrix;
    const pc_dictionary *dictionary = &matrix->profile->dictionary;
    const pc_where *where = &imbalance->where;
    if (!pc_where_find(&imbalance->where, matrix->profile, rules, 0, err))
        return false;
    if (where->state != PC_JOB_STUCK)
        return true;
    const pc_stack_group *group = blamed_group(where);
    const pc_rankset *ranks = where->suspects.len || !group ? &where->suspects : &group->ranks;
    bool is_time = pc_metric_scale(dictionary, matrix->metric) == PC_SECOND;
    pc_finding finding = {.kind = PC_FINDING_STUCK,
                          .frame = PC_NONE,
                          .call = PC_NONE,
                          .excess = is_time ? where->seconds * (double)PC_SECOND : 0,
                          .pattern = pc_rankset_size(ranks) > 1 ? PC_GROUP : PC_OUTLIER};
    if (group) {
        finding.frame = measured_frame(matrix, group->place.caller);
        finding.call = dictionary->nodes.items[group->place.call].frame;
    }
    for (size_t i = matrix->population.count; i--;)
        if (pc_rankset_has(ranks, matrix->ranks[i].row->number))
            finding.worst_at = i;
    pc_findings *findings = &imbalance->findings;
    if (!PC_PUSH(*findings, finding))
        return pc_fail_nomem(err);
    memmove(findings->items + 1, findings->items, (findings->len - 1) * sizeof finding);
    findings->items[0] = finding;
    return pc_rankset_unite(&findings->items[0].ranks, ranks) || pc_fail_nomem(err);
}
