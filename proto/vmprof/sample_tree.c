/* Neighbouring samples share most of their stack. The tree keeps the last one as a path, and works
 * only on the frames that differ: what a frame counts (its line or machine code) is settled when it
 * leaves the path, as the weight that has been added since it entered. */
#include "proto/vmprof/sample_tree.h"
#include "proto/vmprof/sites.h"

#include <inttypes.h>

/* A new stack adds its sites in a row, so a node's first child and mark lie right after it. They
 * are also its likeliest ones. Finding them there saves most hashing, and its cache misses. */
enum { NEIGHBOURS = 2 };
enum { LARGEST_STEP = 1 << 17 };

static inline bool is_site(const site *held, site key) {
    return held->id == key.id && held->parent == key.parent && held->kind == key.kind;
}

static uint32_t add_site(pc_vmprof_sample_tree *tree, site key) {
    /* Large steps, since copying costs more than address space. */
    size_t room = tree->sites.len < tree->sites.cap ? 0 : 8 * PC_MIN(tree->sites.len, LARGEST_STEP);
    bool ok = tree->sites.len < INT32_MAX && PC_RESERVE(tree->weights, room) &&
              PC_RESERVE(tree->sites, room) && PC_PUSH(tree->weights, 0) &&
              PC_PUSH(tree->sites, key);
    tree->marks += ok && key.kind < FUNCTION;
    return ok ? (uint32_t)tree->sites.len - 1 : PC_NONE;
}

/* A site's hash comes from its path and not from its parent's number, so that all the buckets of a
 * stack can be fetched before the first is looked at. */
static inline uint64_t hash_below(uint64_t parent_hash, site_kind kind, uint64_t id) {
    return ((parent_hash >> 32 | parent_hash << 32) + kind + id) * 0x9E3779B97F4A7C15U;
}

static uint32_t distant_site(pc_vmprof_sample_tree *tree, site key, uint32_t hash) {
    pc_hash_index *index = &tree->distant;
    if (!pc_hash_index_ready(index, index->len) && !pc_hash_index_reserve(index, index->len + 1))
        return PC_NONE;
    pc_hash_bucket *bucket = &index->buckets[hash & index->mask];
    for (size_t at = hash; bucket->id_plus_one; bucket = &index->buckets[++at & index->mask])
        if (bucket->hash == hash && is_site(&tree->sites.items[bucket->id_plus_one - 1], key))
            return bucket->id_plus_one - 1;
    uint32_t added = add_site(tree, key);
    *bucket = (pc_hash_bucket){hash, added + 1};
    index->len++;
    return added;
}

/* Added if new; PC_NONE if memory ran out. */
static inline uint32_t site_of(pc_vmprof_sample_tree *tree, uint32_t parent, uint64_t parent_hash,
                               site_kind kind, uint64_t id) {
    site key = {id, parent, kind};
    for (uint32_t next = parent + 1; next <= parent + NEIGHBOURS; next++) {
        if (next == tree->sites.len)
            return add_site(tree, key);
        if (is_site(&tree->sites.items[next], key))
            return next;
    }
    return distant_site(tree, key, hash_below(parent_hash, kind, id) >> 32);
}

pc_vmprof_sample_tree *pc_vmprof_sample_tree_create(void) {
    pc_vmprof_sample_tree *tree = calloc(1, sizeof *tree);
    if (tree && add_site(tree, (site){0, PC_NONE, FUNCTION}) == PC_ROOT)
        return tree;
    pc_vmprof_sample_tree_destroy(tree);
    return NULL;
}

void pc_vmprof_sample_tree_destroy(pc_vmprof_sample_tree *tree) {
    if (!tree)
        return;
    free(tree->sites.items);
    free(tree->weights.items);
    pc_hash_index_free(&tree->distant);
    free(tree->path.items);
    free(tree->placed);
    free(tree->is_sole);
    free(tree);
}

static void leave_until(pc_vmprof_sample_tree *tree, size_t depth) {
    for (size_t i = depth; i < tree->path.len; i++) {
        const step *left = &tree->path.items[i];
        if (left->mark != PC_NONE)
            tree->weights.items[left->mark] += tree->total - left->entered;
    }
    tree->path.len = depth;
}

void pc_vmprof_sample_tree_settle(pc_vmprof_sample_tree *tree) {
    leave_until(tree, 0);
}

static uint32_t last_node(const pc_vmprof_sample_tree *tree) {
    return tree->path.len ? tree->path.items[tree->path.len - 1].node : tree->base;
}

static uint64_t last_hash(const pc_vmprof_sample_tree *tree) {
    return tree->path.len ? tree->path.items[tree->path.len - 1].hash : tree->base_hash;
}

static bool makes_node(uint64_t tag) {
    return tag == PC_VMPROF_CODE || tag == PC_VMPROF_JITTED || tag == PC_VMPROF_NATIVE;
}

/* The path has room for one more. */
__attribute__((always_inline)) static inline bool enter(pc_vmprof_sample_tree *tree,
                                                        pc_vmprof_layout layout, uint64_t id,
                                                        uint64_t detail, pc_error *err) {
    size_t depth = tree->path.len;
    step *next = &tree->path.items[depth];
    *next = (step){id, detail, tree->total, last_node(tree), PC_NONE, last_hash(tree)};
    if (layout == PC_VMPROF_TAGGED && (detail < PC_VMPROF_CODE || detail > PC_VMPROF_NATIVE))
        return pc_fail(err, PC_ERR_MALFORMED, "a frame has the unknown tag %" PRIu64, detail);
    if (id && (layout != PC_VMPROF_TAGGED || makes_node(detail))) {
        if ((next->node = site_of(tree, next->node, next->hash, FUNCTION, id)) == PC_NONE)
            return pc_fail_nomem(err);
        next->hash = hash_below(next->hash, FUNCTION, id);
        bool follows_assembler =
            layout == PC_VMPROF_TAGGED && depth > 1 && next[-1].detail == PC_VMPROF_ASSEMBLER;
        if (layout == PC_VMPROF_LINES) /* CPython gives -1 for code with no line */
            next->mark =
                site_of(tree, next->node, next->hash, LINE, detail <= INT32_MAX ? detail : 0);
        else if (follows_assembler)
            next->mark = site_of(tree, next->node, next->hash, JITCODE, next[-1].id);
        if (next->mark == PC_NONE && (layout == PC_VMPROF_LINES || follows_assembler))
            return pc_fail_nomem(err);
        if (next->mark != PC_NONE)
            __builtin_prefetch(&tree->weights.items[next->mark]);
    }
    tree->path.len++;
    return true;
}

/* For the frames that are about to enter, of which the first ends at `end`. */
__attribute__((always_inline)) static inline void
prefetch_buckets(const pc_vmprof_sample_tree *tree, const uint8_t *start, const uint8_t *end,
                 size_t width) {
    uint64_t hash = last_hash(tree);
    for (; tree->distant.buckets && end > start; end -= width) {
        hash = hash_below(hash, FUNCTION, pc_load_le64(end - PC_VMPROF_WORD));
        pc_hash_index_prefetch(&tree->distant, hash >> 32);
        if (width > PC_VMPROF_WORD)
            pc_hash_index_prefetch(&tree->distant,
                                   hash_below(hash, LINE, pc_load_le64(end - width)) >> 32);
    }
}

/* Makes the path that of `words`. Inlined, so that each layout has its own loops. */
__attribute__((always_inline)) static inline bool
follow(pc_vmprof_sample_tree *tree, pc_bytes words, pc_vmprof_layout layout, pc_error *err) {
    bool paired = layout != PC_VMPROF_PLAIN;
    size_t width = paired ? 2 * PC_VMPROF_WORD : PC_VMPROF_WORD;
    size_t depth = words.len / width;
    if (!PC_RESERVE(tree->path, depth))
        return pc_fail_nomem(err);
    const uint8_t *end = words.data + words.len; /* of the next frame */
    size_t shared = 0;
    for (size_t most = PC_MIN(depth, tree->path.len); shared < most; shared++, end -= width) {
        const step *held = &tree->path.items[shared];
        if (held->id != pc_load_le64(end - PC_VMPROF_WORD) ||
            (paired && held->detail != pc_load_le64(end - width)))
            break;
    }
    leave_until(tree, shared);
    if (layout != PC_VMPROF_TAGGED)
        prefetch_buckets(tree, words.data, end, width);
    for (; tree->path.len < depth; end -= width)
        if (!enter(tree, layout, pc_load_le64(end - PC_VMPROF_WORD),
                   paired ? pc_load_le64(end - width) : 0, err))
            return false;
    return true;
}

static bool count_state(pc_vmprof_sample_tree *tree, site_kind kind, uint64_t id, pc_value weight) {
    uint32_t state = site_of(tree, last_node(tree), last_hash(tree), kind, id);
    if (state != PC_NONE)
        tree->weights.items[state] += weight;
    return state != PC_NONE;
}

/* The frames below the last function say what the runtime was doing. Each collection counts; of
 * tracing and blackhole only the first does, and then the sample is warm-up and not jitted code. */
static bool count_tagged_states(pc_vmprof_sample_tree *tree, pc_value weight) {
    const step *path = tree->path.items;
    size_t tail = tree->path.len;
    while (tail && !makes_node(path[tail - 1].detail))
        tail--;
    bool warming_up = false;
    bool ok = true;
    for (size_t i = tail; ok && i < tree->path.len; i++) {
        uint64_t tag = path[i].detail;
        if (tag == PC_VMPROF_GC) {
            ok = count_state(tree, GC, path[i].id, weight);
        } else if (tag != PC_VMPROF_ASSEMBLER && !warming_up) {
            ok = count_state(tree, tag == PC_VMPROF_TRACING ? TRACING : BLACKHOLE, 0, weight);
            warming_up = true;
        }
    }
    uint64_t last = tail ? path[tail - 1].detail : PC_VMPROF_CODE;
    if (ok && (last == PC_VMPROF_NATIVE || (last == PC_VMPROF_JITTED && !warming_up)))
        ok = count_state(tree, last == PC_VMPROF_NATIVE ? NATIVE : JIT, 0, weight);
    return ok;
}

static bool count_states(pc_vmprof_sample_tree *tree, const pc_vmprof_sample *sample) {
    if (sample->layout == PC_VMPROF_TAGGED)
        return count_tagged_states(tree, sample->weight);
    bool is_native = tree->path.len && tree->path.items[tree->path.len - 1].id & 1;
    return !is_native || count_state(tree, NATIVE, 0, sample->weight);
}

bool pc_vmprof_sample_tree_add(pc_vmprof_sample_tree *tree, const pc_vmprof_sample *sample,
                               uint32_t *node, pc_error *err) {
    if (sample->thread != tree->thread) {
        leave_until(tree, 0);
        tree->thread = sample->thread;
        tree->base = site_of(tree, PC_ROOT, 0, THREAD, sample->thread);
        tree->base_hash = hash_below(0, THREAD, sample->thread);
        if (tree->base == PC_NONE)
            return pc_fail_nomem(err);
    }
    bool ok;
    if (sample->layout == PC_VMPROF_PLAIN)
        ok = follow(tree, sample->words, PC_VMPROF_PLAIN, err);
    else if (sample->layout == PC_VMPROF_LINES)
        ok = follow(tree, sample->words, PC_VMPROF_LINES, err);
    else
        ok = follow(tree, sample->words, PC_VMPROF_TAGGED, err);
    if (!ok || !(count_states(tree, sample) || pc_fail_nomem(err)))
        return false;
    *node = last_node(tree);
    tree->weights.items[*node] += sample->weight;
    tree->total += sample->weight;
    return true;
}
