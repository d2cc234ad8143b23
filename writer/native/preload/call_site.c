/* A site's first call walks the stack, and notes where on it each return address lies. A later call
 * from the same frame has the same callers if those words are still the same. */
#include "writer/native/preload/call_site.h"

#include "base/hash_index.h"
#include "writer/native/preload/interpose.h"
#include "writer/native/preload/sampler.h"

#include <errno.h>

enum {
    PATHS_OF_A_SITE_MAX = 128,
    REMEMBERED_MAX = PC_TALLIES_MAX / 8,
    PLACED_MAX = PC_TALLIES_MAX / 2
};

typedef struct {
    const char *name;
    const uintptr_t *frame;
    uintptr_t caller;
    const pc_tally *region;
} site;

typedef struct {
    const uintptr_t *slot;
    uintptr_t address;
} saved_return;

/* A tally's key. It is stored only as far as it is used. */
typedef struct {
    site site;
    size_t len;
    saved_return returns[PC_STACK_DEPTH];
} call_path;

static PC_THREAD_LOCAL site latest;

static uint32_t hash_of(const site *call) {
    return pc_hash_key(call, sizeof *call);
}

/* From the inside out: a slot is read only once the frames below it are known to be the same. */
static bool has_same_callers(const call_path *path) {
    for (size_t i = 0; i < path->len; i++)
        if (*path->returns[i].slot != path->returns[i].address)
            return false;
    return true;
}

/* It looks at `*patience` tallies at most. */
static pc_tally *find(const pc_sampled_thread *thread, const site *wanted, uint32_t hash,
                      uint32_t *patience) {
    for (pc_tally *tally = pc_tally_bucket(thread, hash); tally && *patience;
         tally = tally->next_in_bucket, --*patience)
        if (tally->kind == PC_TALLY_MPI && memcmp(tally->key, wanted, sizeof *wanted) == 0 &&
            has_same_callers((const call_path *)tally->key))
            return tally;
    return NULL;
}

static pc_tally *add(pc_sampled_thread *thread, const call_path *path, uint32_t step) {
    size_t size = offsetof(call_path, returns) + path->len * sizeof *path->returns;
    pc_tally *tally = pc_tally_add(thread, PC_TALLY_MPI, hash_of(&path->site),
                                   (pc_bytes){(const uint8_t *)path, size});
    if (tally && step != PC_NONE)
        tally->step = step;
    return tally;
}

static uint32_t call_step(const site *call, uint32_t parent) {
    return pc_cct_find(PC_STEP_MPI, (pc_cct_key){.name = call->name, .parent = parent});
}

/* Notes the return addresses, and gives the call's step. */
static uint32_t trace(pc_stack *stack, call_path *path) {
    pc_stack_walk(stack, false);
    path->len = 0;
    for (uint32_t i = stack->len; i-- > 0;) {
        const pc_stack_frame *frame = &stack->frames[i];
        if (frame->slot && !pc_is_own_code(frame->address))
            path->returns[path->len++] = (saved_return){frame->slot, *frame->slot};
    }
    return pc_stack_step(stack, path->site.region->step);
}

/* The one tally for all calls of a step, whatever their frames. */
static pc_tally *by_step(pc_sampled_thread *thread, call_path *path, uint32_t step, bool may_add) {
    path->site.frame = NULL;
    path->site.caller = step;
    path->len = 0;
    pc_tally *tally = find(thread, &path->site, hash_of(&path->site), &(uint32_t){UINT32_MAX});
    return tally || !may_add ? tally : add(thread, path, step);
}

/* Recursion and arrays on the stack give one site any number of paths. Those beyond the limits are
 * walked at every call, and those beyond the room for that lose their callers. */
static pc_tally *place(pc_sampled_thread *thread, pc_stack *stack, call_path *path,
                       bool is_crowded) {
    uint32_t step = call_step(&path->site, trace(stack, path));
    if (!is_crowded && thread->tally_count < REMEMBERED_MAX)
        return add(thread, path, step);
    pc_tally *tally = by_step(thread, path, step, thread->tally_count < PLACED_MAX);
    if (tally)
        return tally;
    pc_cct_key others = {.name = "[many call paths]", .parent = path->site.region->step};
    step = pc_cct_find(PC_STEP_LABEL, others);
    return step == PC_NONE ? NULL : by_step(thread, path, call_step(&path->site, step), true);
}

__attribute__((noinline)) static pc_tally *place_unsampled(pc_sampled_thread *thread,
                                                           const site *wanted, bool is_crowded) {
    int saved = errno;
    pc_stack *stack = pc_sampler_stack();
    call_path *path = malloc(sizeof *path);
    pc_tally *tally = NULL;
    if (stack && path) {
        path->site = *wanted;
        pc_is_unsampled = true;
        tally = place(thread, stack, path, is_crowded);
        pc_is_unsampled = false;
    }
    free(path);
    errno = saved;
    return tally;
}

pc_tally *pc_call_site(pc_sampled_thread *thread, const char *name, const uintptr_t *frame,
                       uintptr_t caller) {
    site wanted = {name, frame, caller, PC_PEEK(thread->region)};
    uint32_t patience = PATHS_OF_A_SITE_MAX;
    pc_tally *tally = find(thread, &wanted, hash_of(&wanted), &patience);
    tally = tally ? tally : place_unsampled(thread, &wanted, patience == 0);
    latest = wanted;
    return tally;
}

bool pc_call_site_encloses(const pc_tally *call, const uintptr_t *frame) {
    /* The word above a frame's address is its return address. */
    return (uintptr_t)frame < (uintptr_t)latest.frame && latest.frame[1] == latest.caller &&
           has_same_callers((const call_path *)call->key);
}
