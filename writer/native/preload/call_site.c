/* A site's first call walks the stack, and notes where on it each return address lies. A later call
 * from the same frame has the same callers if those words are still the same. */
#include "writer/native/preload/call_site.h"

#include "base/hash_index.h"
#include "writer/native/interpose.h"
#include "writer/native/preload/sampler.h"

#include <errno.h>

enum {
    PATHS_OF_A_SITE_MAX = 128,
    REMEMBERED_MAX = PC_COUNTERS_MAX / 8,
    PLACED_MAX = PC_COUNTERS_MAX / 2,
    GUESSED_MAX = 16
};

typedef struct {
    const char *name;
    const uintptr_t *frame;
    uintptr_t caller;
    const pc_counter *region;
    uint64_t python; /* all Python stacks have much the same native frames */
} site;

typedef struct {
    const uintptr_t *slot;
    uintptr_t address;
} saved_return;

/* A counter's key. It is stored only as far as it is used. */
typedef struct {
    site site;
    uint32_t len;
    uint32_t sure; /* the slots after these were found by a search, and may be on another stack */
    saved_return returns[PC_STACK_DEPTH];
} call_path;

/* The last call's frame, and the return address of its wrapper. */
static PC_THREAD_LOCAL const uintptr_t *latest_frame;
static PC_THREAD_LOCAL saved_return latest_return;

static uint32_t hash_of(const site *call) {
    return pc_hash_key(call, sizeof *call);
}

static bool read_guessed(const call_path *path, uintptr_t words[GUESSED_MAX]) {
    struct iovec ranges[GUESSED_MAX];
    for (size_t i = path->sure; i < path->len; i++)
        ranges[i - path->sure] = pc_memory_range((uintptr_t)path->returns[i].slot, sizeof *words);
    int saved = errno;
    bool ok = pc_memory_gather(words, ranges, path->len - path->sure);
    errno = saved;
    return ok;
}

__attribute__((noinline)) static bool has_same_guessed_callers(const call_path *path) {
    uintptr_t words[GUESSED_MAX];
    bool is_same = read_guessed(path, words);
    for (size_t i = path->sure; is_same && i < path->len; i++)
        is_same = words[i - path->sure] == path->returns[i].address;
    return is_same;
}

/* From the inside out: a slot is read only once the frames below it are known to be the same. */
static bool has_same_callers(const call_path *path) {
    for (size_t i = 0; i < path->sure; i++)
        if (*path->returns[i].slot != path->returns[i].address)
            return false;
    return path->sure == path->len || has_same_guessed_callers(path);
}

/* It looks at `*tries_left` counters at most. */
static pc_counter *find(const pc_thread_counters *thread, const site *wanted, uint32_t hash,
                        uint32_t *tries_left) {
    for (pc_counter *counter = pc_counter_bucket(thread, hash); counter && *tries_left;
         counter = counter->next_in_bucket, --*tries_left)
        if (counter->kind == PC_COUNTER_MPI && memcmp(counter->key, wanted, sizeof *wanted) == 0 &&
            has_same_callers((const call_path *)counter->key))
            return counter;
    return NULL;
}

static pc_counter *add(pc_thread_counters *thread, const call_path *path, uint32_t node) {
    size_t size = offsetof(call_path, returns) + path->len * sizeof *path->returns;
    pc_counter *counter = pc_counter_create(thread, PC_COUNTER_MPI, hash_of(&path->site),
                                            (pc_bytes){(const uint8_t *)path, size});
    if (counter && node != PC_NONE)
        counter->node = node;
    return counter;
}

static uint32_t call_node(const site *call, uint32_t parent) {
    return pc_cct_find(PC_CCT_MPI, (pc_cct_key){.name = call->name, .parent = parent});
}

/* Notes the return addresses, and gives the call's node. */
static uint32_t trace(pc_stack *stack, call_path *path) {
    pc_stack_walk(stack, NULL);
    path->len = 0;
    path->sure = 0;
    for (uint32_t i = 0; i < stack->len && path->len - path->sure < GUESSED_MAX; i++) {
        const pc_stack_frame *frame = &stack->frames[i];
        if (!frame->slot || pc_is_own_code(frame->address))
            continue;
        const uintptr_t *slot = (const uintptr_t *)frame->slot; // NOLINT(performance-no-int-to-ptr)
        uintptr_t address = pc_memory_word(&stack->memory, frame->slot);
        path->returns[path->len++] = (saved_return){slot, address};
        path->sure += !frame->is_guessed;
    }
    return pc_stack_node(stack, path->site.region->node);
}

/* The one counter for all calls of a node, whatever their frames. */
static pc_counter *by_node(pc_thread_counters *thread, call_path *path, uint32_t node,
                           bool may_add) {
    path->site.frame = NULL;
    path->site.caller = node;
    path->site.python = 0;
    path->len = 0;
    path->sure = 0;
    pc_counter *counter = find(thread, &path->site, hash_of(&path->site), &(uint32_t){UINT32_MAX});
    return counter || !may_add ? counter : add(thread, path, node);
}

/* Recursion and arrays on the stack give one site any number of paths. Those beyond the limits are
 * walked at every call, and those beyond the room for that lose their callers. */
static pc_counter *place(pc_thread_counters *thread, pc_stack *stack, call_path *path,
                         bool is_crowded) {
    uint32_t node = call_node(&path->site, trace(stack, path));
    if (!is_crowded && thread->counter_count < REMEMBERED_MAX)
        return add(thread, path, node);
    pc_counter *counter = by_node(thread, path, node, thread->counter_count < PLACED_MAX);
    if (counter)
        return counter;
    pc_cct_key others = {.name = "[many call paths]", .parent = path->site.region->node};
    node = pc_cct_find(PC_CCT_LABEL, others);
    return node == PC_NONE ? NULL : by_node(thread, path, call_node(&path->site, node), true);
}

__attribute__((noinline)) static pc_counter *place_unsampled(pc_thread_counters *thread,
                                                             const site *wanted, bool is_crowded) {
    int saved = errno;
    pc_stack *stack = pc_sampler_stack();
    call_path *path = malloc(sizeof *path);
    pc_counter *counter = NULL;
    if (stack && path) {
        path->site = *wanted;
        pc_is_unsampled = true;
        counter = place(thread, stack, path, is_crowded);
        pc_is_unsampled = false;
    }
    free(path);
    errno = saved;
    return counter;
}

pc_counter *pc_call_site(pc_thread_counters *thread, const char *name, const uintptr_t *frame,
                         uintptr_t caller) {
    site wanted = {name, frame, caller, PC_LOAD_RELAXED(thread->region), pc_python_stack_hash()};
    uint32_t tries_left = PATHS_OF_A_SITE_MAX;
    pc_counter *counter = find(thread, &wanted, hash_of(&wanted), &tries_left);
    counter = counter ? counter : place_unsampled(thread, &wanted, tries_left == 0);
    latest_frame = frame;
    latest_return.slot = pc_machine_return_slot(frame);
    latest_return.address = *latest_return.slot; /* unlike `caller`, it may be signed */
    return counter;
}

bool pc_call_site_encloses(const pc_counter *call, const uintptr_t *frame) {
    return (uintptr_t)frame < (uintptr_t)latest_frame &&
           *latest_return.slot == latest_return.address &&
           has_same_callers((const call_path *)call->key);
}
