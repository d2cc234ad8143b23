#include "writer/python/trace/threads.h"

#include "writer/python/trace/snapshot_lock.h"

/* NOLINTBEGIN(bugprone-sizeof-expression): these are vectors of pointers */

pc_traced_thread *pc_latest_thread;
size_t pc_open_starts;

static PC_VECTOR(pc_traced_thread *) threads;
static PC_VECTOR(pc_tracer *) tracers_of_all;
static size_t threads_at_retiring;

#define REMOVE(vector, item)                                                                       \
    for (size_t at = 0; at < (vector).len; at++)                                                   \
        if ((vector).items[at] == (item))                                                          \
    (vector).items[at] = (vector).items[--(vector).len]

bool pc_tracing_all(void) {
    return tracers_of_all.len;
}

static pc_follower *find_follower(const pc_followers *followers, const pc_tracer *tracer) {
    for (size_t i = 0; i < followers->len; i++)
        if (followers->items[i]->tracer == tracer)
            return followers->items[i];
    return NULL;
}

/* The tracer's follower of the thread, now active unless that is hidden; NULL if memory ran out. */
static pc_follower *follow(pc_tracer *tracer, pc_traced_thread *thread) {
    pc_follower *follower = find_follower(&thread->followers, tracer);
    if (!follower) {
        pc_snapshot_lock_lock_layout();
        if (PC_RESERVE(thread->followers, thread->followers.len + 1) &&
            PC_RESERVE(thread->active, thread->followers.len + 1) &&
            (follower = calloc(1, sizeof *follower))) {
            follower->tracer = tracer;
            thread->followers.items[thread->followers.len++] = follower;
        }
        tracer->retired.is_incomplete |= !follower;
        pc_snapshot_lock_unlock_layout();
    }
    if (follower && !thread->is_hidden && !find_follower(&thread->active, tracer))
        thread->active.items[thread->active.len++] = follower;
    return follower;
}

static void rest_if_unwanted(pc_traced_thread *thread, pc_follower *follower) {
    if (!follower || follower->starts || follower->tracer->starts_for_all)
        return;
    pc_thread_stats_close(&follower->lane);
    REMOVE(thread->active, follower);
}

static bool is_alive(const pc_traced_thread *thread) {
    PyThreadState *state = PyInterpreterState_ThreadHead(PyInterpreterState_Get());
    while (state && state->id != thread->id)
        state = PyThreadState_Next(state);
    return state;
}

/* The caller holds the layout. */
static void retire(pc_traced_thread *thread) {
    for (size_t i = 0; i < thread->followers.len; i++) {
        pc_follower *follower = thread->followers.items[i];
        pc_open_starts -= follower->starts;
        pc_thread_stats_close(&follower->lane);
        pc_thread_stats_add(&follower->tracer->retired, &follower->lane);
        pc_thread_stats_free(&follower->lane);
        free(follower);
    }
    free(thread->followers.items);
    free(thread->active.items);
    free(thread);
}

void pc_threads_retire(void) {
    pc_latest_thread = NULL;
    pc_snapshot_lock_lock_layout();
    size_t kept = 0;
    for (size_t i = 0; i < threads.len; i++)
        if (is_alive(threads.items[i]))
            threads.items[kept++] = threads.items[i];
        else
            retire(threads.items[i]);
    threads_at_retiring = threads.len = kept;
    pc_snapshot_lock_unlock_layout();
}

static pc_traced_thread *add_thread(uint64_t id) {
    if (threads.len > 2 * threads_at_retiring)
        pc_threads_retire();
    pc_snapshot_lock_lock_layout();
    pc_traced_thread *thread =
        PC_RESERVE(threads, threads.len + 1) ? calloc(1, sizeof *thread) : NULL;
    if (thread) {
        thread->id = id;
        threads.items[threads.len++] = thread;
    }
    pc_snapshot_lock_unlock_layout();
    for (size_t i = 0; thread && i < tracers_of_all.len; i++)
        follow(tracers_of_all.items[i], thread);
    return thread;
}

pc_traced_thread *pc_thread_find(PyThreadState *state) {
    for (size_t i = 0; i < threads.len; i++)
        if (threads.items[i]->id == state->id)
            return pc_latest_thread = threads.items[i];
    return pc_latest_thread = add_thread(state->id);
}

void pc_thread_hide(pc_traced_thread *thread) {
    thread->is_hidden = true;
    thread->active.len = 0;
    pc_snapshot_lock_lock_layout();
    for (size_t i = 0; i < thread->followers.len; i++)
        pc_thread_stats_free(&thread->followers.items[i]->lane);
    pc_snapshot_lock_unlock_layout();
}

bool pc_tracer_start(pc_tracer *tracer, pc_traced_thread *thread) {
    if (thread) {
        pc_follower *follower = follow(tracer, thread);
        if (!follower)
            return false;
        follower->starts++;
    } else {
        if (!tracer->starts_for_all && !PC_PUSH(tracers_of_all, tracer))
            return false;
        tracer->starts_for_all++;
        for (size_t i = 0; i < threads.len; i++)
            follow(tracer, threads.items[i]);
    }
    pc_open_starts++;
    return true;
}

bool pc_tracer_stop(pc_tracer *tracer, pc_traced_thread *thread) {
    pc_follower *own = thread ? find_follower(&thread->followers, tracer) : NULL;
    if (own && own->starts) {
        own->starts--;
        rest_if_unwanted(thread, own);
    } else if (!tracer->starts_for_all) {
        return false;
    } else if (!--tracer->starts_for_all) {
        REMOVE(tracers_of_all, tracer);
        for (size_t i = 0; i < threads.len; i++)
            rest_if_unwanted(threads.items[i], find_follower(&threads.items[i]->active, tracer));
    }
    pc_open_starts--;
    return true;
}

void pc_tracer_clear(pc_tracer *tracer) {
    pc_snapshot_lock_lock_layout();
    pc_thread_stats_free(&tracer->retired);
    for (size_t i = 0; i < threads.len; i++) {
        pc_follower *follower = find_follower(&threads.items[i]->followers, tracer);
        if (follower)
            pc_thread_stats_clear(&follower->lane);
    }
    pc_snapshot_lock_unlock_layout();
}

void pc_tracer_free(pc_tracer *tracer) {
    pc_snapshot_lock_lock_layout();
    pc_thread_stats_free(&tracer->retired);
    for (size_t i = 0; i < threads.len; i++) {
        pc_follower *follower = find_follower(&threads.items[i]->followers, tracer);
        if (!follower)
            continue;
        REMOVE(threads.items[i]->followers, follower);
        pc_thread_stats_free(&follower->lane);
        free(follower);
    }
    pc_snapshot_lock_unlock_layout();
}

bool pc_tracer_copy(const pc_tracer *tracer, pc_lane_cells *cells) {
    cells->len = 0;
    bool ok = pc_thread_stats_copy(&tracer->retired, cells);
    for (size_t i = 0; ok && i < threads.len; i++) {
        const pc_follower *follower = find_follower(&threads.items[i]->followers, tracer);
        ok = !follower || pc_thread_stats_copy(&follower->lane, cells);
    }
    return ok;
}

/* NOLINTEND(bugprone-sizeof-expression) */
