#include "report/web/rank_threads.h"

#include "merge/store/load.h"
#include "report/imbalance_findings.h"

#include <inttypes.h>

/* A member of a team is numbered as in the verdict. */
static bool name_member(const pc_rank_units *rank, const pc_team *team, bool of_workers,
                        const pc_unit *unit, pc_buffer *out) {
    for (size_t i = 0; i < team->members.len; i++) {
        if (team->members.items[i].unit == unit) {
            pc_team_member_write(rank->dictionary, team, i, of_workers, out);
            return true;
        }
    }
    return false;
}

static void name_unit(const pc_rank_units *rank, const pc_team teams[2], const pc_unit *unit,
                      pc_buffer *out) {
    if (name_member(rank, &teams[true], true, unit, out) ||
        name_member(rank, &teams[false], false, unit, out))
        return;
    pc_bytes name = pc_dictionary_text(rank->dictionary, unit->name);
    pc_buffer_add_bytes(out, name.len ? name : pc_bytes_of(unit->thread ? "thread" : "process"));
    pc_buffer_printf(out, " (id %" PRId64, unit->thread ? unit->thread : unit->process);
    if (unit->flags & PC_UNIT_WORKER)
        pc_buffer_printf(out, ", in worker process %" PRId64, unit->process);
    pc_buffer_add_byte(out, ')');
}

/* The program's own function in which the unit works most, or else rests most. */
static bool put_function(pc_reply *reply, const pc_rank_units *rank, const pc_unit_times *unit) {
    pc_sparse_array by_frame = {0};
    pc_cells largest = {0};
    bool ok = true;
    for (size_t i = 0; ok && i < unit->paths.len; i++) {
        pc_path_time path = unit->paths.items[i];
        const pc_call_site *site = &rank->sites[path.node];
        if (path.node != PC_ROOT)
            ok = pc_column_add(&by_frame, site->caller == PC_NONE ? site->call : site->caller,
                               (pc_value)(unit->work > 0 ? path.work : path.elapsed));
    }
    ok = ok && pc_largest_values(&by_frame, 1, &largest);
    if (ok && largest.len)
        pc_put_integer(&reply->context, "function", pc_reply_mention(reply, largest.items[0].id));
    pc_sparse_array_free(&by_frame);
    free(largest.items);
    return ok;
}

static bool put_units(void *opaque, const pc_rank_units *rank, const pc_time_split *splits) {
    pc_reply *reply = opaque;
    pc_render_context *context = &reply->context;
    double scale = (double)context->scale;
    pc_team teams[2] = {0};
    bool ok = pc_team_find(&teams[false], rank, false) && pc_team_find(&teams[true], rank, true);
    pc_rows_begin(context, "threads", NULL);
    for (size_t i = 0; ok && i < rank->count; i++) {
        pc_row_begin(context);
        name_unit(rank, teams, rank->units[i].unit, &context->scratch);
        pc_json_put_buffer(&context->json, "name", &context->scratch);
        pc_put_double(context, "work", splits[i].work / scale);
        pc_put_double(context, "blocked", (splits[i].blocked + rank->units[i].idle) / scale);
        pc_put_double(context, "waiting", splits[i].waiting / scale);
        ok = put_function(reply, rank, &rank->units[i]);
        pc_row_end(context);
    }
    pc_rows_end(context);
    free(teams[false].members.items);
    free(teams[true].members.items);
    return ok;
}

bool pc_reply_put_threads(pc_reply *reply, const pc_job_times *times, size_t place, pc_error *err) {
    return pc_job_times_visit_units(times, place, put_units, reply, err);
}
