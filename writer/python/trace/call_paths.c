#include "writer/python/trace/call_paths.h"

#include "writer/common/ticker.h"
#include "writer/common/tsc_clock.h"
#include "writer/python/trace/snapshot_lock.h"

#include <sys/resource.h>

/* NOLINTBEGIN(bugprone-sizeof-expression): the threads are a vector of pointers */

enum {
    ENDED_THREADS_MAX = 64, /* that stay apart; the lighter ones are summed in the first thread */
    WEIGHT_CLASSES = 1 << 11,
    SHORTEST_WAIT = 20000, /* nanoseconds; the two clocks can differ by less for other reasons */
};

static uint32_t append_node(pc_call_paths *paths, pc_path_thread *thread, uint32_t parent,
                            pc_function_key function) {
    paths->nodes[paths->len] = (pc_path_node){function, parent};
    paths->values[paths->len] = (pc_path_values){thread};
    atomic_signal_fence(memory_order_release); /* an urgent read sees only whole nodes */
    return paths->len++;
}

/* The caller holds the layout. */
static pc_path_thread *append_thread(pc_call_paths *paths) {
    if (paths->len == PC_PATHS_MAX || !PC_RESERVE(paths->threads, paths->threads.len + 1))
        return NULL;
    pc_path_thread *thread = calloc(1, sizeof *thread);
    if (!thread)
        return NULL;
    thread->paths = paths;
    thread->node = thread->root = append_node(paths, thread, 0, NULL);
    paths->threads.items[paths->threads.len++] = thread;
    return thread;
}

static uint32_t parent_of(void *context, uint32_t unit, uint32_t node) {
    const pc_call_paths *paths = context;
    (void)unit;
    return paths->nodes[node].parent;
}

pc_call_paths *pc_call_paths_create(void) {
    pc_call_paths *paths = calloc(1, sizeof *paths);
    if (!paths)
        return NULL;
    paths->len = 1;
    paths->intervals.rules = (pc_interval_rules){parent_of, paths, PC_INTERVALS_PATHS};
    pc_path_thread *others = append_thread(paths);
    if (!others) {
        pc_call_paths_destroy(paths);
        return NULL;
    }
    *others = (pc_path_thread){paths,      others->node,      .root = others->root,
                               .users = 1, .has_ended = true, .name = "other threads"};
    return paths;
}

void pc_call_paths_destroy(pc_call_paths *paths) {
    if (!paths)
        return;
    for (size_t i = 0; i < paths->threads.len; i++)
        free(paths->threads.items[i]);
    free(paths->threads.items);
    pc_intervals_free(&paths->intervals);
    free(paths);
}

/* Pruning */

typedef struct {
    int64_t inclusive[PC_PATHS_MAX];
    bool is_kept[PC_PATHS_MAX];
    uint32_t new_id[PC_PATHS_MAX]; /* for a node that is dropped, that of its kept ancestor */
} pruning;

static void weigh(const pc_call_paths *paths, pruning *p) {
    for (uint32_t id = paths->len; id-- > 1;) {
        p->inclusive[id] += PC_MAX(paths->nodes[id].recent, 0) + paths->values[id].times.time;
        p->inclusive[paths->nodes[id].parent] += p->inclusive[id];
    }
}

/* Rises with the time, in eight steps for each doubling, so that no sorting is needed. */
static uint32_t weight_class(int64_t time) {
    float real = (float)time;
    uint32_t bits;
    memcpy(&bits, &real, sizeof bits);
    return bits >> 20;
}

/* The lowest class such that it and the higher ones have at most `limit` members. */
static uint32_t least_class(const uint32_t *members, size_t limit) {
    uint32_t least = WEIGHT_CLASSES;
    for (; least > 0 && members[least - 1] <= limit; least--)
        limit -= members[least - 1];
    return least;
}

static void choose_threads(const pc_call_paths *paths, pruning *p) {
    uint32_t members[WEIGHT_CLASSES] = {0};
    for (size_t i = 0; i < paths->threads.len; i++)
        if (!paths->threads.items[i]->users)
            members[weight_class(p->inclusive[paths->threads.items[i]->root])]++;
    uint32_t least = least_class(members, ENDED_THREADS_MAX);
    for (size_t i = 0; i < paths->threads.len; i++) {
        const pc_path_thread *thread = paths->threads.items[i];
        p->is_kept[thread->root] =
            thread->users || weight_class(p->inclusive[thread->root]) >= least;
    }
}

/* Keeps the open and the outermost calls, and of the others the `limit` heaviest. */
static void choose_calls(const pc_call_paths *paths, size_t limit, pruning *p) {
    uint32_t members[WEIGHT_CLASSES] = {0};
    for (uint32_t id = 1; id < paths->len; id++)
        members[weight_class(p->inclusive[id])]++;
    uint32_t least = least_class(members, limit);
    for (uint32_t id = 1; id < paths->len; id++) {
        bool is_outermost = !paths->nodes[paths->nodes[id].parent].function;
        if (paths->nodes[id].function)
            p->is_kept[id] = is_outermost || weight_class(p->inclusive[id]) >= least;
    }
    for (size_t i = 0; i < paths->threads.len; i++)
        for (uint32_t id = paths->threads.items[i]->node; paths->nodes[id].function;
             id = paths->nodes[id].parent)
            p->is_kept[id] = true;
}

/* The nodes before `id` have their new places, and the table has only those. */
static uint32_t place_node(pc_call_paths *paths, const pruning *p, uint32_t id) {
    pc_path_node node = paths->nodes[id];
    uint32_t parent = p->new_id[node.parent];
    if (!node.function)
        return p->is_kept[id] ? append_node(paths, paths->values[id].thread, 0, NULL)
                              : paths->threads.items[0]->root;
    if (!p->is_kept[id]) {
        paths->has_dropped = true;
        return parent;
    }
    uint16_t *bucket = pc_call_paths_bucket(paths, parent, node.function);
    if (!*bucket)
        *bucket = (uint16_t)append_node(paths, paths->values[parent].thread, parent, node.function);
    return *bucket;
}

static void move_nodes(pc_call_paths *paths, pruning *p) {
    uint32_t len = paths->len;
    paths->len = 1;
    memset(paths->buckets, 0, sizeof paths->buckets);
    for (uint32_t id = 1; id < len; id++) {
        pc_path_node node = paths->nodes[id];
        pc_path_values values = paths->values[id];
        uint32_t place = p->new_id[id] = place_node(paths, p, id);
        paths->nodes[place].calls += p->is_kept[id] ? node.calls : 0;
        paths->nodes[place].recent += node.recent;
        paths->values[place].off_core += values.off_core;
        paths->values[place].slept += values.slept;
        pc_times_add(&paths->values[place].times, values.times);
    }
}

static void move_threads(pc_call_paths *paths, const pruning *p) {
    size_t len = 0;
    for (size_t i = 0; i < paths->threads.len; i++) {
        pc_path_thread *thread = paths->threads.items[i];
        if (!p->is_kept[thread->root]) {
            free(thread);
            continue;
        }
        thread->root = p->new_id[thread->root];
        thread->node = p->new_id[thread->node];
        paths->threads.items[len++] = thread;
    }
    paths->threads_at_pruning = paths->threads.len = len;
}

static void move_intervals(pc_intervals *table, const pruning *p) {
    for (size_t index = 0; index < table->intervals.len; index++) {
        pc_interval_cells *cells = &table->intervals.items[index];
        for (pc_interval_cell *cell = cells->items; cell < cells->items + cells->len; cell++) {
            cell->unit = p->new_id[cell->unit];
            cell->node = p->new_id[cell->node];
        }
    }
}

/* The caller holds the layout. Without memory the tree stays as it is. */
static void prune(pc_call_paths *paths, size_t limit) {
    pruning *p = calloc(1, sizeof *p);
    if (!p)
        return;
    weigh(paths, p);
    choose_threads(paths, p);
    choose_calls(paths, limit, p);
    move_nodes(paths, p);
    move_threads(paths, p);
    move_intervals(&paths->intervals, p);
    free(p);
}

/* A tree that is full of open calls is not pruned at every call in vain. */
static void make_room(pc_call_paths *paths) {
    if (++paths->misses < PC_PATHS_MAX / 4 || paths->len < PC_PATHS_MAX)
        return;
    paths->misses = 0;
    pc_lock_layout();
    prune(paths, PC_PATHS_MAX / 2);
    pc_unlock_layout();
}

/* Adding */

uint32_t pc_call_paths_add(pc_path_thread *thread, pc_function_key function) {
    pc_call_paths *paths = thread->paths;
    make_room(paths);
    if (paths->len == PC_PATHS_MAX || thread->depth == PC_PATHS_DEPTH_MAX) {
        paths->has_dropped = true;
        return PC_NONE;
    }
    uint16_t *bucket = pc_call_paths_bucket(paths, thread->node, function);
    pc_lock_counts();
    *bucket = (uint16_t)append_node(paths, thread, thread->node, function);
    pc_unlock_counts();
    return *bucket;
}

static int64_t count_sleeps(void) {
    struct rusage usage = {0};
    getrusage(RUSAGE_THREAD, &usage);
    return usage.ru_nvcsw;
}

static void start_clocks(pc_path_thread *thread, pid_t id) {
    int64_t now = pc_tsc_clock_exact();
    thread->booked_until = thread->last_event = thread->read_at = now;
    thread->clock_cpu = thread->read_cpu = pc_nanoseconds(CLOCK_THREAD_CPUTIME_ID);
    thread->clock = pc_thread_clock_start(id, pc_ticker_time_of(now));
    thread->sleep_count = count_sleeps();
}

/* A thread that C code started is new to Python each time that it calls back. */
static pc_path_thread *find_idle_thread(const pc_call_paths *paths, pid_t id) {
    for (size_t i = 0; i < paths->threads.len; i++) {
        pc_path_thread *thread = paths->threads.items[i];
        bool is_idle = !thread->depth && !thread->unkept;
        if (thread->clock.thread == id && is_idle && !thread->has_ended && !thread->is_hidden)
            return thread;
    }
    return NULL;
}

pc_path_thread *pc_call_paths_join(pc_call_paths *paths) {
    pid_t id = pc_thread_id();
    make_room(paths);
    pc_lock_layout();
    if (paths->threads.len > paths->threads_at_pruning + ENDED_THREADS_MAX)
        prune(paths, PC_PATHS_MAX);
    pc_path_thread *thread = find_idle_thread(paths, id);
    if (!thread && (thread = append_thread(paths)))
        start_clocks(thread, id);
    if (thread)
        thread->users++;
    paths->has_dropped |= !thread;
    pc_unlock_layout();
    return thread;
}

void pc_call_paths_note_clock(pc_path_thread *thread, int64_t cpu, int64_t now) {
    pc_lock_counts();
    int64_t off_core = now - thread->read_at - (cpu - thread->read_cpu);
    if (now > thread->read_at) { /* or else a tick has come in between */
        thread->read_at = now;
        thread->read_cpu = cpu;
    }
    if (off_core >= SHORTEST_WAIT) {
        pc_path_values *values = &thread->paths->values[thread->node];
        int64_t sleep_count = count_sleeps();
        values->off_core += off_core;
        values->slept += sleep_count != thread->sleep_count ? off_core : 0;
        thread->sleep_count = sleep_count;
    }
    pc_unlock_counts();
}

/* NOLINTEND(bugprone-sizeof-expression) */
