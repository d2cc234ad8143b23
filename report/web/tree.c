/* Answers the page with the part of a call tree that it shows, and with what a search matches. */
#include "analysis/calltree/scores.h"
#include "base/text.h"
#include "report/web/json_helpers.h"

#include <inttypes.h>
#include <math.h>

enum { USUAL_NODES = 3000, MAX_DEPTH = 1000 };

static const pc_cached_tree *begin(pc_reply *reply, pc_error *err) {
    const pc_page_question *question = reply->question;
    const pc_cached_tree *cached = pc_analysis_cache_tree(reply->cache, question->metric,
                                                          question->split, question->base, err);
    if (!cached ||
        !pc_reply_begin(reply, cached->tree->profile, cached->tree->options.metrics[0], err))
        return NULL;
    return cached;
}

/* An id is a node's key, and in the reversed tree also a dot and a depth. One that names nothing,
 * as after a change of the run, stands for the root. */
static pc_call_path path_called(const pc_cached_tree *cached, const char *id) {
    char *end = NULL;
    uint64_t key = id ? strtoull(id, &end, 16) : 0;
    for (uint32_t node = 0; id && node < cached->tree->len; node++)
        if (cached->keys[node] == key)
            return (pc_call_path){node, *end == '.' ? (uint32_t)strtoul(end + 1, NULL, 10) : 0};
    return (pc_call_path){PC_ROOT};
}

static void add_states(pc_reply *reply, const pc_amounts *samples) {
    pc_buffer_add_text(reply->out, ",\"states\":{\"samples\":");
    pc_reply_number(reply, pc_value_to_double(samples->inclusive, PC_ONE));
    for (size_t i = 0; i < PC_STATES; i++)
        if (samples[1 + i].inclusive > 0)
            pc_reply_member(reply, pc_state_names[i],
                            pc_value_to_double(samples[1 + i].inclusive, PC_ONE));
    pc_buffer_add_byte(reply->out, '}');
}

/* Says whether the page will need its function's spread, for want of its own. */
static bool add_node(pc_reply *reply, const pc_subtree *subtree, const uint64_t *keys,
                     size_t index) {
    const pc_calltree *tree = subtree->tree;
    const pc_subtree_node *node = &subtree->nodes.items[index];
    const pc_amounts *amounts = pc_subtree_amounts(subtree, index);
    size_t metrics = tree->options.metric_count;
    pc_buffer_printf(reply->out, "{\"id\":\"%" PRIx64, keys[node->path.node]);
    if (subtree->is_reversed && index)
        pc_buffer_printf(reply->out, ".%" PRIu32, node->path.depth);
    pc_buffer_add_byte(reply->out, '"');
    if (index) {
        pc_reply_member(reply, "parent", node->parent);
        pc_reply_member(reply, "frame", pc_reply_mention(reply, node->frame));
    }
    pc_reply_value(reply, "value", amounts->inclusive);
    pc_reply_value(reply, "self", amounts->self);
    if (node->weight != amounts->inclusive)
        pc_reply_value(reply, "weight", node->weight);
    if (metrics > 1)
        pc_reply_value(reply, "before", amounts[1].inclusive);
    double score = metrics > 1 || tree->population.count > 1 ? pc_box_score(subtree, index) : NAN;
    if (!isnan(score))
        pc_reply_member(reply, "score", round(100 * score));
    if (node->others)
        pc_reply_member(reply, "more", node->others);
    pc_reply_flag(reply, "estimated", node->is_estimated);
    bool has_spread = !subtree->is_reversed && pc_reply_spread(reply, PC_BY_NODE, node->path.node);
    if (tree->columns > metrics && amounts[metrics].inclusive > 0)
        add_states(reply, amounts + metrics);
    pc_buffer_add_byte(reply->out, '}');
    return !has_spread && index;
}

static void add_frames(pc_reply *reply, const pc_calltree *tree, bool with_spreads) {
    pc_buffer_add_text(reply->out, ",\"frames\":[");
    for (size_t i = 0; i < reply->frames.len; i++) {
        uint32_t frame = reply->frames.ids[i];
        pc_reply_item(reply, i);
        if (with_spreads)
            pc_reply_frame(reply, frame);
        else
            pc_reply_frame_names(reply, frame);
        pc_reply_value(reply, "self", tree->frames[frame].self);
        pc_reply_member(reply, "shade", pc_frame_shade(&tree->profile->dictionary, frame));
        pc_buffer_add_byte(reply->out, '}');
    }
    pc_buffer_add_byte(reply->out, ']');
}

static bool add_legends(pc_reply *reply, const pc_subtree *subtree) {
    pc_top_modules modules;
    if (!pc_top_modules_find(&modules, subtree))
        return false;
    pc_buffer_add_text(reply->out, ",\"modules\":[");
    for (size_t i = 0; i < modules.count; i++) {
        pc_reply_item(reply, i);
        pc_text_add_json(reply->out, modules.names[i]);
    }
    pc_buffer_add_text(reply->out, "],\"scale\":[");
    const pc_score_mark *marks = pc_score_legend(subtree->tree);
    for (size_t i = 0; marks[i].label; i++) {
        pc_reply_item(reply, i);
        pc_buffer_printf(reply->out, "{\"score\":%ld", lround(100 * marks[i].score));
        pc_reply_text(reply, "label", pc_bytes_of(marks[i].label));
        pc_buffer_add_byte(reply->out, '}');
    }
    pc_buffer_add_byte(reply->out, ']');
    return true;
}

bool pc_reply_tree(pc_reply *reply, pc_error *err) {
    const pc_cached_tree *cached = begin(reply, err);
    if (!cached)
        return false;
    const pc_calltree *tree = cached->tree;
    pc_subtree_options options = {.reversed = reply->question->inverted,
                                  .focus = path_called(cached, reply->question->id),
                                  .max_nodes = (size_t)pc_reply_limit(reply, USUAL_NODES) + 1,
                                  .max_depth = MAX_DEPTH};
    pc_subtree subtree;
    if (!pc_subtree_select(&subtree, tree, &options, err))
        return false;
    pc_reply_member(reply, "all_nodes", tree->links[PC_ROOT].size);
    pc_reply_member(reply, "focus", subtree.focus);
    pc_reply_member(reply, "skipped",
                    subtree.nodes.items[subtree.focus].path.depth - subtree.focus);
    pc_reply_flag(reply, "estimated",
                  pc_metric_has_estimated_paths(tree->profile, reply->context.metric));
    pc_reply_flag(reply, "per_rank", cached->is_per_rank);
    pc_buffer_add_text(reply->out, ",\"nodes\":[");
    bool needs_spreads = false;
    for (size_t i = 0; i < subtree.nodes.len; i++) {
        pc_reply_item(reply, i);
        needs_spreads |= add_node(reply, &subtree, cached->keys, i);
    }
    pc_buffer_add_byte(reply->out, ']');
    add_frames(reply, tree, needs_spreads);
    bool ok = add_legends(reply, &subtree);
    pc_buffer_add_text(reply->out, "}\n");
    pc_subtree_free(&subtree);
    return ok || pc_fail_nomem(err);
}

bool pc_reply_search(pc_reply *reply, pc_error *err) {
    const pc_cached_tree *cached = begin(reply, err);
    if (!cached)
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
    pc_reply_value(reply, "matched", pc_calltree_match(cached->tree, marks, &heaviest));
    if (heaviest != PC_ROOT)
        pc_buffer_printf(reply->out, ",\"heaviest\":\"%" PRIx64 "\"", cached->keys[heaviest]);
    pc_buffer_add_text(reply->out, "}\n");
    free(marks);
    return true;
}
