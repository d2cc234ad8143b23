/* Answers the page with the part of a call tree that it shows, and with what a search matches. */
#include "analysis/calltree/scores.h"
#include "merge/store/load.h"
#include "report/web/reply.h"

#include <inttypes.h>
#include <math.h>

enum { USUAL_NODES = 3000, MAX_DEPTH = 1000, MATCHES = 50 };

static const pc_cached_tree *begin(pc_reply *reply, pc_error *err) {
    const pc_page_question *question = reply->question;
    const pc_cached_tree *cached = pc_analysis_cache_tree(
        reply->data->cache, reply->view.metric, question->split, reply->data->base_cache, err);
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

static void put_states(pc_json_writer *json, const pc_amounts *samples) {
    pc_json_begin_object(json, "states");
    pc_json_put_value(json, "samples", samples->inclusive, PC_ONE);
    for (size_t i = 0; i < PC_STATES; i++)
        if (samples[1 + i].inclusive > 0)
            pc_json_put_value(json, pc_state_names[i], samples[1 + i].inclusive, PC_ONE);
    pc_json_end_object(json);
}

/* Says whether the page will need its function's spread, for want of its own. */
static bool put_node(pc_reply *reply, const pc_subtree *subtree, const uint64_t *keys,
                     size_t index) {
    pc_render_context *context = &reply->context;
    const pc_subtree_node *node = &subtree->nodes.items[index];
    const pc_amounts *amounts = pc_subtree_amounts(subtree, index);
    bool compares = reply->data->base_cache;
    pc_row_begin(context);
    if (subtree->is_reversed && index)
        pc_json_put_format(&context->json, "id", "%" PRIx64 ".%" PRIu32, keys[node->path.node],
                           node->path.depth);
    else
        pc_put_id(context, "id", keys[node->path.node]);
    if (index) {
        pc_put_integer(context, "parent", node->parent);
        pc_put_integer(context, "frame", pc_reply_mention(reply, node->frame));
    }
    pc_put_value(context, "value", amounts->inclusive);
    pc_put_value(context, "self", amounts->self);
    if (node->weight != amounts->inclusive)
        pc_put_value(context, "weight", node->weight);
    if (compares)
        pc_put_value(context, "before", amounts[1].inclusive);
    double score = compares || reply->population.count > 1 ? pc_box_score(subtree, index) : NAN;
    if (!isnan(score))
        pc_put_integer(context, "score", lround(100 * score));
    if (node->others)
        pc_put_integer(context, "more", node->others);
    pc_put_flag(context, "estimated", node->is_estimated);
    bool has_spread =
        !subtree->is_reversed && pc_reply_put_spread(reply, PC_BY_NODE, node->path.node);
    const pc_amounts *samples = pc_amounts_samples(subtree->tree, amounts);
    if (samples && samples->inclusive > 0)
        put_states(&context->json, samples);
    pc_row_end(context);
    return !has_spread && index;
}

static void put_frames(pc_reply *reply, const pc_calltree *tree, bool with_spreads) {
    pc_render_context *context = &reply->context;
    pc_rows_begin(context, "frames", NULL);
    for (size_t i = 0; i < reply->frames.len; i++) {
        uint32_t frame = reply->frames.ids[i];
        pc_row_begin(context);
        pc_put_frame(context, frame);
        pc_put_value(context, "self", tree->frames[frame].self);
        pc_put_integer(context, "shade", pc_frame_shade(context->dictionary, frame));
        if (with_spreads)
            pc_reply_put_spread(reply, PC_BY_FUNCTION, frame);
        pc_row_end(context);
    }
    pc_rows_end(context);
}

static bool put_legends(pc_json_writer *json, const pc_subtree *subtree) {
    pc_top_modules modules;
    if (!pc_top_modules_find(&modules, subtree))
        return false;
    pc_json_begin_array(json, "modules");
    for (size_t i = 0; i < modules.count; i++)
        pc_json_put_bytes(json, NULL, modules.names[i]);
    pc_json_end_array(json);
    pc_json_begin_array(json, "scale");
    for (const pc_score_mark *mark = pc_score_legend(subtree->tree); mark->label; mark++) {
        pc_json_begin_object(json, NULL);
        pc_json_put_integer(json, "score", lround(100 * mark->score));
        pc_json_put_string(json, "label", mark->label);
        pc_json_end_object(json);
    }
    pc_json_end_array(json);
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
                                  .max_depth = reply->question->children ? 1 : MAX_DEPTH};
    pc_subtree subtree;
    if (!pc_subtree_select(&subtree, tree, &options, err))
        return false;
    pc_render_context *context = &reply->context;
    pc_put_integer(context, "all_nodes", tree->links[PC_ROOT].size);
    pc_put_integer(context, "focus", subtree.focus);
    pc_put_integer(context, "skipped",
                   subtree.nodes.items[subtree.focus].path.depth - subtree.focus);
    pc_put_flag(context, "estimated",
                pc_metric_has_estimated_paths(tree->profile, context->metric));
    pc_put_flag(context, "per_rank", cached->is_per_rank);
    pc_rows_begin(context, "nodes", NULL);
    bool needs_spreads = false;
    for (size_t i = 0; i < subtree.nodes.len; i++)
        needs_spreads |= put_node(reply, &subtree, cached->keys, i);
    pc_rows_end(context);
    put_frames(reply, tree, needs_spreads);
    bool ok = put_legends(&context->json, &subtree);
    pc_render_end(context);
    pc_subtree_free(&subtree);
    return ok || pc_fail_nomem(err);
}

/* The heaviest nodes of marked frames, each as the ids from it up to the root. */
static bool put_paths(pc_render_context *context, const pc_cached_tree *cached, const bool *marks) {
    const pc_calltree *tree = cached->tree;
    pc_sparse_array weights = {0};
    pc_cells heaviest = {0};
    bool ok = true;
    for (uint32_t node = PC_ROOT + 1; ok && node < tree->len; node++)
        if (tree->weights[0][node] && marks[tree->nodes[node].frame])
            ok = pc_column_add(&weights, node, tree->weights[0][node]);
    ok = ok && pc_largest_values(&weights, MATCHES, &heaviest);
    pc_put_integer(context, "found", weights.len);
    pc_json_begin_array(&context->json, "paths");
    for (size_t i = 0; ok && i < heaviest.len; i++) {
        pc_json_begin_array(&context->json, NULL);
        for (uint32_t node = heaviest.items[i].id; node != PC_ROOT; node = tree->nodes[node].parent)
            pc_put_id(context, NULL, cached->keys[node]);
        pc_put_id(context, NULL, cached->keys[PC_ROOT]);
        pc_json_end_array(&context->json);
    }
    pc_json_end_array(&context->json);
    pc_sparse_array_free(&weights);
    free(heaviest.items);
    return ok;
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
    pc_put_value(&reply->context, "matched", pc_calltree_match(cached->tree, marks, &heaviest));
    if (heaviest != PC_ROOT)
        pc_put_id(&reply->context, "heaviest", cached->keys[heaviest]);
    bool ok = !reply->question->paths || put_paths(&reply->context, cached, marks);
    pc_render_end(&reply->context);
    free(marks);
    return ok || pc_fail_nomem(err);
}
