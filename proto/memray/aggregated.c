/* Captures made with --aggregate: a tree of stacks, and what each held at the peak and the end. */
#include "proto/memray/records.h"

#include <inttypes.h>

enum { SNAPSHOT = 1, TOTALS = 2, TREE_NODE = 3, FRAME = 4, OBJECT = 13, TRAILER = 15 };

typedef struct {
    uint64_t frame;
    uint32_t parent;
    uint32_t root, site; /* the site that it last became, under that thread's root */
} tree_node;

typedef struct {
    uint64_t code;
    int64_t offset;
} instruction;

typedef struct {
    PC_VECTOR(tree_node) nodes; /* node n is at n - 1; 0 is the empty stack */
    PC_KEYS(uint64_t) frame_ids;
    PC_VECTOR(instruction) frames;
    pc_ids path;
} stack_tree;

static bool is_old(const pc_fields *f) {
    return f->capture->header.version == 11;
}

static pc_record_result read_snapshot(pc_fields *f) {
    int64_t ms = (int64_t)pc_field_fixed(f, 8) - f->capture->header.start_ms;
    uint64_t resident = pc_field_fixed(f, 8);
    uint64_t held = pc_field_fixed(f, 8);
    if (!pc_record_is_whole(f))
        return pc_record_stop(f);
    return pc_record_done(f, pc_capture_add_sample(f->capture, ms, resident, held));
}

static int64_t take_old_line(pc_fields *f) {
    int64_t line = (int32_t)pc_field_fixed(f, 4);
    pc_field_byte(f); /* whether it is an entry frame */
    return line;
}

static pc_record_result read_frame(pc_fields *f, stack_tree *tree) {
    if (is_old(f))
        return pc_memray_read_line(f, pc_field_fixed(f, 8), take_old_line);
    uint64_t id = pc_field_number(f);
    instruction frame = {.code = pc_field_number(f)};
    frame.offset = (int64_t)pc_field_signed(f);
    pc_field_byte(f);
    if (!pc_record_is_whole(f))
        return pc_record_stop(f);
    uint32_t at = PC_INTERN(tree->frame_ids, &id);
    bool ok = at != PC_NONE && PC_EXTEND(tree->frames, (size_t)at + 1);
    if (ok)
        tree->frames.items[at] = frame;
    return pc_record_done(f, ok);
}

static pc_record_result read_node(pc_fields *f, stack_tree *tree) {
    uint64_t frame = is_old(f) ? pc_field_fixed(f, 8) : pc_field_number(f);
    uint64_t parent = is_old(f) ? pc_field_fixed(f, 4) : pc_field_number(f);
    if (!pc_record_is_whole(f))
        return pc_record_stop(f);
    if (parent > tree->nodes.len)
        return pc_record_refuse(f, "unknown stack %" PRIu64, parent);
    return pc_record_done(f, PC_PUSH(tree->nodes, (tree_node){frame, (uint32_t)parent, PC_NONE}));
}

static uint32_t enter(pc_fields *f, stack_tree *tree, uint32_t site, uint64_t frame) {
    if (is_old(f))
        return pc_capture_site(f->capture, site, frame, 0);
    uint32_t at = PC_INTERN(tree->frame_ids, &frame);
    if (at == PC_NONE)
        return PC_NONE;
    instruction called = at < tree->frames.len ? tree->frames.items[at] : (instruction){UINT64_MAX};
    return pc_capture_site(f->capture, site, called.code, called.offset);
}

/* The site of a node in the current thread; PC_NONE if memory ran out. */
static uint32_t site_of(pc_fields *f, stack_tree *tree, uint32_t node) {
    uint32_t root = f->capture->threads.items[f->capture->thread].root;
    for (; node && tree->nodes.items[node - 1].root != root;
         node = tree->nodes.items[node - 1].parent)
        if (!PC_PUSH(tree->path, node))
            return PC_NONE;
    uint32_t site = node ? tree->nodes.items[node - 1].site : root;
    while (tree->path.len && site != PC_NONE) {
        tree_node *next = &tree->nodes.items[tree->path.items[--tree->path.len] - 1];
        next->root = root;
        next->site = site = enter(f, tree, site, next->frame);
    }
    return site;
}

static bool add_checked(uint64_t *sum, uint64_t more) {
    return !__builtin_add_overflow(*sum, more, sum) && *sum <= INT64_MAX;
}

static pc_record_result read_totals(pc_fields *f, stack_tree *tree) {
    enum { THREAD, NODE = 3, PEAK_COUNT = 5, LEAKED_COUNT, PEAK_BYTES, LEAKED_BYTES, WORDS };
    uint64_t words[WORDS];
    for (size_t i = 0; i < WORDS; i++)
        words[i] = pc_field_fixed(f, 8);
    if (!pc_record_is_whole(f))
        return pc_record_stop(f);
    if (words[NODE] > tree->nodes.len)
        return pc_record_refuse(f, "unknown stack %" PRIu64, words[NODE]);
    uint32_t site = pc_capture_switch_thread(f->capture, words[THREAD])
                        ? site_of(f, tree, (uint32_t)words[NODE])
                        : PC_NONE;
    if (site == PC_NONE)
        return pc_record_done(f, false);
    pc_usage *usage = &f->capture->heap.sites.items[site];
    bool fits = add_checked(&usage->at_peak.count, words[PEAK_COUNT]) &&
                add_checked(&usage->at_peak.bytes, words[PEAK_BYTES]) &&
                add_checked(&usage->live.count, words[LEAKED_COUNT]) &&
                add_checked(&usage->live.bytes, words[LEAKED_BYTES]);
    return fits ? PC_RECORD_READ : pc_record_refuse(f, "a total is impossibly large");
}

static pc_record_result skip_object(pc_fields *f) {
    pc_field_number(f);
    if (f->capture->header.native)
        pc_field_number(f);
    return pc_record_is_whole(f) ? PC_RECORD_READ : pc_record_stop(f);
}

static pc_record_result read_record(pc_fields *f, stack_tree *tree) {
    uint8_t tag = pc_record_begin(f);
    switch (tag) {
    case SNAPSHOT:
        return read_snapshot(f);
    case TOTALS:
        return read_totals(f, tree);
    case TREE_NODE:
        return read_node(f, tree);
    case FRAME:
        return read_frame(f, tree);
    case OBJECT:
        return skip_object(f);
    case TRAILER:
        return PC_RECORD_LAST;
    default:
        return pc_memray_read_common(f, tag);
    }
}

pc_record_result pc_memray_read_aggregated(pc_fields *f) {
    stack_tree tree = {0};
    pc_record_result result = PC_RECORD_READ;
    while (result == PC_RECORD_READ)
        result = read_record(f, &tree);
    free(tree.nodes.items);
    PC_KEYS_FREE(tree.frame_ids);
    free(tree.frames.items);
    free(tree.path.items);
    return result;
}
