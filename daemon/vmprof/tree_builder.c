/* Builds a dump from the trees of vmprof's uploads, whose nodes have inclusive counts. */
#include "daemon/vmprof/bodies.h"

static const double count_limit = 1e15;

static bool to_count(double count, pc_value *value, pc_error *err) {
    if (count >= 0 && count < count_limit && pc_value_from_double(count, PC_ONE, value))
        return true;
    return pc_fail(err, PC_ERR_MALFORMED, "%g is no count of samples", count);
}

bool pc_vmprof_enter(pc_vmprof_builder *builder, uint32_t frame, double count, pc_error *err) {
    size_t depth = builder->path.len;
    uint32_t parent = depth ? builder->path.items[depth - 1].node : PC_ROOT;
    pc_vmprof_branch branch = {pc_dictionary_node(builder->dump->dictionary, parent, frame)};
    if (!to_count(count, &branch.self, err))
        return false;
    if (depth && (builder->path.items[depth - 1].self -= branch.self) < 0)
        return pc_fail(err, PC_ERR_MALFORMED, "a node has fewer samples than its children");
    if (branch.node == PC_NONE || !PC_PUSH(builder->path, branch))
        return pc_fail_nomem(err);
    return true;
}

bool pc_vmprof_add_state(pc_vmprof_builder *builder, pc_bytes state, double count, pc_error *err) {
    pc_value value;
    return to_count(count, &value, err) &&
           pc_builder_note(builder->dump, builder->path.items[builder->path.len - 1].node,
                           PC_NOTE_STATE, state, 0, PC_SUM, value, err);
}

bool pc_vmprof_leave(pc_vmprof_builder *builder, pc_error *err) {
    pc_builder *dump = builder->dump;
    pc_vmprof_branch branch = builder->path.items[--builder->path.len];
    int64_t scale;
    uint32_t samples =
        pc_builder_metric(dump, pc_bytes_of("samples"), pc_bytes_of("count"), &scale);
    pc_value time;
    if (!pc_value_from_integer(branch.self / PC_ONE,
                               (pc_value)builder->period * (PC_SECOND / PC_ONE), &time))
        return pc_fail_too_large(err);
    if (!branch.self)
        return true;
    if (!pc_builder_add(dump, samples, branch.node, branch.self, err))
        return false;
    return !builder->period || pc_builder_add(dump, PC_TIME, branch.node, time, err);
}
