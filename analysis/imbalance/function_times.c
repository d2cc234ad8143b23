#include "analysis/imbalance/function_times.h"

#include "merge/frame_name.h"

/* Sets `matches[frame]` by the function's name, or failing that as other reports search. So "solve"
 * does not choose all of solver.py. */
static bool match_frames(const pc_dictionary *dictionary, const char *pattern, bool *matches,
                         pc_error *err) {
    pc_regex *regex = pc_regex_create(pattern, err);
    pc_buffer spelled = {0};
    bool is_found = false;
    for (int by_name = 1; regex && !is_found && by_name >= 0; by_name--) {
        for (uint32_t frame = 0; frame < dictionary->frames.len; frame++) {
            matches[frame] = by_name ? pc_regex_search(regex, pc_frame_name(dictionary, frame))
                                     : pc_frame_matches(regex, dictionary, frame, &spelled);
            is_found |= matches[frame];
        }
    }
    bool ok = regex && pc_regex_check(regex, err) && pc_buffer_finish(&spelled, err);
    pc_regex_destroy(regex);
    pc_buffer_free(&spelled);
    return ok && (is_found || pc_fail(err, PC_ERR_USAGE, "no function matches '%s'", pattern));
}

/* The functions' blocked time is waiting in the same share as the rank's was in that interval. */
static void share_out_waiting(pc_time_grid *grid, const pc_time_grid *all) {
    for (size_t i = 0; i < grid->ranks * grid->axis.count; i++) {
        const pc_time_split *rank = &all->cells[i];
        pc_time_split *own = &grid->cells[i];
        if (rank->inferred <= 0)
            continue;
        own->inferred = own->blocked * rank->inferred / (rank->inferred + rank->blocked);
        own->blocked -= own->inferred;
        own->waiting += own->inferred;
    }
}

bool pc_function_times(const pc_rank_matrix *matrix, const char *pattern, pc_time_grid *grid,
                       pc_error *err) {
    const pc_dictionary *dictionary = &matrix->profile->dictionary;
    bool *matches = PC_NEW_ARRAY(bool, dictionary->frames.len);
    bool *is_chosen = PC_NEW_ARRAY(bool, dictionary->nodes.len);
    bool ok =
        matches && is_chosen ? match_frames(dictionary, pattern, matches, err) : pc_fail_nomem(err);
    for (size_t id = PC_ROOT + 1; ok && id < dictionary->nodes.len; id++) {
        pc_node node = dictionary->nodes.items[id];
        is_chosen[id] = is_chosen[node.parent] || matches[node.frame];
    }
    ok = ok && pc_job_times_of_nodes(&matrix->times, is_chosen, grid, err);
    if (ok)
        share_out_waiting(grid, &matrix->times.grid);
    free(matches);
    free(is_chosen);
    return ok;
}
