#include "writer/python/trace/function_keys.h"

#include "proto/pstats/pstats.h"
#include "writer/python/trace/dump.h"

static const int64_t nanosecond = PC_SECOND / 1000000000;

uint32_t pc_frame_of_function(pc_dictionary *dictionary, pc_function_key function_key, int line) {
    pc_bytes file;
    pc_bytes name;
    int64_t first_line;
    pc_function_key_split(function_key, &file, &first_line, &name);
    return pc_dictionary_frame(dictionary, (pc_frame){pc_dictionary_string(dictionary, file),
                                                      pc_dictionary_string(dictionary, name),
                                                      line ? line : first_line});
}

static bool add_cell(pc_profile *profile, const pc_thread_stats_cell *cell) {
    if (!cell->calls && !cell->cumulative) /* not used since the tracer was cleared */
        return true;
    pc_stat stat = {cell->calls, cell->primitive_calls, (pc_value)cell->self * nanosecond,
                    (pc_value)cell->cumulative * nanosecond};
    uint32_t id = pc_frame_of_function(&profile->dictionary, cell->callee, 0);
    if (cell->caller)
        id = pc_dictionary_edge(&profile->dictionary,
                                pc_frame_of_function(&profile->dictionary, cell->caller, 0), id);
    return id != PC_NONE &&
           pc_stats_add(cell->caller ? &profile->values.edges : &profile->values.functions, id,
                        &stat);
}

bool pc_thread_stats_cells_write(const pc_thread_stats_cells *cells, pc_profile *profile,
                                 pc_buffer *out, pc_error *err) {
    bool ok = pc_profile_init(profile, err);
    profile->values.traits = PC_TRACED_STATS | PC_TIMED_EDGES | PC_REAL_SECONDS;
    for (size_t i = 0; ok && i < cells->len; i++)
        ok = add_cell(profile, &cells->items[i]) || pc_fail_nomem(err);
    ok = ok && pc_profile_canonicalize(profile, err) &&
         pc_pstats_write_dict(profile, PC_TIME, true, out, err) && pc_buffer_finish(out, err);
    return ok;
}
