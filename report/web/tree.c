/* The part of a call tree that the flame graph and the call tree show. */
#include "analysis/calltree/select.h"
#include "merge/annotations.h"
#include "report/web/json_helpers.h"

#include <inttypes.h>

enum { USUAL_BUDGET = 3000 };

static const pc_terrain *begin(pc_reply *reply, pc_error *err) {
    const pc_page_question *question = reply->question;
    const pc_terrain *terrain = pc_analysis_cache_terrain(reply->cache, question->metric,
                                                          question->split, question->base, err);
    return terrain && pc_reply_begin(reply, terrain->profile, terrain->metric, err) ? terrain
                                                                                    : NULL;
}

/* An id is a node's key, and in the inverse also a dot and a depth. One that names nothing, as
 * after a change of the run, stands for the root. */
static pc_place place_called(const pc_terrain *terrain, const char *id) {
    char *end = NULL;
    uint32_t node = id ? pc_terrain_find(terrain, strtoull(id, &end, 16)) : PC_NONE;
    if (node == PC_NONE)
        return (pc_place){PC_ROOT};
    return (pc_place){node, *end == '.' ? (uint32_t)strtoul(end + 1, NULL, 10) : 0};
}

static void add_states(pc_reply *reply, const pc_sketch_row *row) {
    pc_buffer_add_text(reply->out, ",\"states\":{\"samples\":");
    pc_reply_number(reply, row->sums[PC_SAMPLES]);
    for (size_t i = 0; i < PC_STATES; i++)
        if (row->sums[PC_FIRST_STATE + i] > 0)
            pc_reply_member(reply, pc_state_names[i], row->sums[PC_FIRST_STATE + i]);
    pc_buffer_add_byte(reply->out, '}');
}

/* Says whether the page will need its function's spread, for want of its own. */
static bool add_node(pc_reply *reply, const pc_terrain *terrain, const pc_sketch_row *row) {
    const pc_page_question *question = reply->question;
    uint32_t node = row->place.node;
    bool is_root = row->parent == PC_NONE;
    pc_buffer_printf(reply->out, "{\"id\":\"%" PRIx64, terrain->keys[node]);
    if (question->inverted && !is_root)
        pc_buffer_printf(reply->out, ".%" PRIu32, row->place.depth);
    pc_buffer_add_byte(reply->out, '"');
    if (!is_root) {
        pc_reply_member(reply, "parent", row->parent);
        pc_reply_member(reply, "frame", pc_reply_mention(reply, row->frame));
    }
    pc_reply_member(reply, "value", row->sums[PC_VALUE]);
    pc_reply_member(reply, "self", row->self);
    if (row->sums[PC_WEIGHT] != row->sums[PC_VALUE])
        pc_reply_member(reply, "weight", row->sums[PC_WEIGHT]);
    if (question->base)
        pc_reply_member(reply, "before", row->sums[PC_BASELINE]);
    if (row->more)
        pc_reply_member(reply, "more", row->more);
    /* A function's own value is measured; only its callers are guessed. */
    pc_reply_flag(reply, "estimated",
                  row->place.depth > question->inverted &&
                      pc_profile_find_note(reply->profile, node, PC_NOTE_ESTIMATED) != PC_NONE);
    bool has_spread = !question->inverted && pc_reply_spread(reply, PC_BY_NODE, node);
    if (row->sums[PC_SAMPLES] > 0)
        add_states(reply, row);
    pc_buffer_add_byte(reply->out, '}');
    return !has_spread && !is_root;
}

static void add_frames(pc_reply *reply, const pc_terrain *terrain, bool with_spreads) {
    pc_buffer_add_text(reply->out, ",\"frames\":[");
    for (size_t i = 0; i < reply->frames.len; i++) {
        uint32_t frame = reply->frames.ids[i];
        pc_reply_item(reply, i);
        if (with_spreads)
            pc_reply_frame(reply, frame);
        else
            pc_reply_frame_names(reply, frame);
        pc_reply_member(reply, "self", terrain->frames[frame].self);
        pc_reply_member(reply, "cumulative", terrain->frames[frame].inclusive);
        pc_buffer_add_byte(reply->out, '}');
    }
    pc_buffer_add_byte(reply->out, ']');
}

bool pc_reply_tree(pc_reply *reply, pc_error *err) {
    const pc_terrain *terrain = begin(reply, err);
    if (!terrain)
        return false;
    pc_sketch sketch = {0};
    pc_sketch_options options = {place_called(terrain, reply->question->id),
                                 reply->question->inverted, pc_reply_limit(reply, USUAL_BUDGET)};
    bool ok = pc_sketch_draw(&sketch, terrain, &options, err);
    if (ok) {
        pc_reply_member(reply, "all_nodes",
                        (double)pc_analysis_cache_count_nodes(reply->cache, terrain));
        pc_reply_member(reply, "focus", sketch.focus);
        pc_reply_member(reply, "skipped", sketch.items[sketch.focus].place.depth - sketch.focus);
        pc_reply_flag(reply, "estimated",
                      pc_metric_has_estimated_paths(reply->context.profile, reply->context.metric));
        pc_reply_flag(reply, "per_rank", terrain->is_per_rank);
        pc_buffer_add_text(reply->out, ",\"nodes\":[");
        bool needs_spreads = false;
        for (size_t i = 0; i < sketch.len; i++) {
            pc_reply_item(reply, i);
            needs_spreads |= add_node(reply, terrain, &sketch.items[i]);
        }
        pc_buffer_add_byte(reply->out, ']');
        add_frames(reply, terrain, needs_spreads);
        pc_buffer_add_text(reply->out, "}\n");
    }
    free(sketch.items);
    return ok;
}

bool pc_reply_search(pc_reply *reply, pc_error *err) {
    const pc_terrain *terrain = begin(reply, err);
    if (!terrain)
        return false;
    size_t frames = reply->profile->dictionary.frames.len;
    bool *marks = PC_NEW_ARRAY(bool, frames);
    if (!marks)
        return pc_fail_nomem(err);
    const char *id = reply->question->id;
    uint64_t key = pc_reply_asked_key(reply);
    bool has_it = false;
    for (uint32_t frame = 0; id && frame < frames; frame++)
        has_it |= marks[frame] = pc_frame_key(&reply->profile->dictionary, frame) == key;
    for (uint32_t frame = 0; !has_it && frame < frames; frame++) /* a comparison may rename it */
        marks[frame] = pc_reply_finds(reply, frame);
    uint32_t heaviest;
    pc_reply_member(reply, "matched", pc_terrain_weigh(terrain, marks, &heaviest));
    if (heaviest != PC_ROOT)
        pc_buffer_printf(reply->out, ",\"heaviest\":\"%" PRIx64 "\"", terrain->keys[heaviest]);
    pc_buffer_add_text(reply->out, "}\n");
    free(marks);
    return true;
}
