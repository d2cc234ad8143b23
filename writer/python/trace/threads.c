#include "writer/python/trace/threads.h"

#include "writer/python/trace/snapshot_lock.h"
#include "writer/python/trace/thread_name.h"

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

static pc_recording *find_recording(const pc_recordings *recordings, const pc_tracer *tracer) {
    for (size_t i = 0; i < recordings->len; i++)
        if (recordings->items[i]->tracer == tracer)
            return recordings->items[i];
    return NULL;
}

/* Activates the tracer's recording of the thread, unless that is hidden. NULL if memory ran out. */
static pc_recording *start_recording(pc_tracer *tracer, pc_traced_thread *thread) {
    pc_recording *recording = find_recording(&thread->recordings, tracer);
    if (!recording) {
        pc_lock_layout();
        if (PC_RESERVE(thread->recordings, thread->recordings.len + 1) &&
            PC_RESERVE(thread->active, thread->recordings.len + 1) &&
            (recording = calloc(1, sizeof *recording))) {
            recording->tracer = tracer;
            recording->stats.paths = tracer->paths;
            thread->recordings.items[thread->recordings.len++] = recording;
        }
        tracer->retired.is_incomplete |= !recording;
        pc_unlock_layout();
    }
    if (recording && !thread->is_hidden && !find_recording(&thread->active, tracer))
        thread->active.items[thread->active.len++] = recording;
    return recording;
}

static void pause_if_unwanted(pc_traced_thread *thread, pc_recording *recording) {
    if (!recording || recording->starts || recording->tracer->starts_for_all)
        return;
    pc_thread_stats_close(&recording->stats);
    REMOVE(thread->active, recording);
}

static bool is_alive(const pc_traced_thread *thread) {
    PyThreadState *state = PyInterpreterState_ThreadHead(PyInterpreterState_Get());
    while (state && state->id != thread->id)
        state = PyThreadState_Next(state);
    return state;
}

/* The caller holds the layout. */
static void retire(pc_traced_thread *thread) {
    for (size_t i = 0; i < thread->recordings.len; i++) {
        pc_recording *recording = thread->recordings.items[i];
        pc_open_starts -= recording->starts;
        pc_thread_stats_close(&recording->stats);
        pc_thread_stats_add(&recording->tracer->retired, &recording->stats);
        pc_thread_stats_free(&recording->stats);
        free(recording);
    }
    free(thread->recordings.items);
    free(thread->active.items);
    free(thread);
}

void pc_threads_retire(void) {
    pc_latest_thread = NULL;
    pc_lock_layout();
    size_t kept = 0;
    for (size_t i = 0; i < threads.len; i++)
        if (is_alive(threads.items[i]))
            threads.items[kept++] = threads.items[i];
        else
            retire(threads.items[i]);
    threads_at_retiring = threads.len = kept;
    pc_unlock_layout();
}

static pc_traced_thread *add_thread(PyThreadState *state) {
    if (threads.len > 2 * threads_at_retiring)
        pc_threads_retire();
    pc_lock_layout();
    pc_traced_thread *thread =
        PC_RESERVE(threads, threads.len + 1) ? calloc(1, sizeof *thread) : NULL;
    if (thread) {
        thread->id = state->id;
        thread->state = state;
        thread->message = PC_NO_MESSAGE;
        threads.items[threads.len++] = thread;
    }
    pc_unlock_layout();
    for (size_t i = 0; thread && i < tracers_of_all.len; i++)
        start_recording(tracers_of_all.items[i], thread);
    return thread;
}

pc_traced_thread *pc_thread_find(PyThreadState *state) {
    for (size_t i = 0; i < threads.len; i++)
        if (threads.items[i]->id == state->id)
            return pc_latest_thread = threads.items[i];
    return pc_latest_thread = add_thread(state);
}

void pc_thread_hide(pc_traced_thread *thread) {
    thread->is_hidden = true;
    thread->active.len = 0;
    pc_lock_layout();
    for (size_t i = 0; i < thread->recordings.len; i++) {
        pc_thread_stats *stats = &thread->recordings.items[i]->stats;
        if (stats->path)
            stats->path->is_hidden = true;
        stats->path = NULL; /* it keeps its user, so that it is never summed with others */
        pc_thread_stats_free(stats);
    }
    pc_unlock_layout();
}

/* A new thread gets its name within its first calls, and the program may change that later. */
void pc_thread_update_name(pc_traced_thread *thread) {
    enum { FIRST_CALLS = 48 };
    char name[PC_PATHS_NAME_SIZE] = {0};
    bool is_wanted = false;
    for (size_t i = 0; i < thread->active.len; i++)
        is_wanted |= thread->active.items[i]->stats.path != NULL;
    bool is_named = is_wanted && pc_python_thread_name(name, sizeof name);
    bool is_early = is_wanted && !is_named && thread->calls < FIRST_CALLS;
    thread->next_naming = is_early ? thread->calls : 2 * thread->calls;
    for (size_t i = 0; is_named && i < thread->active.len; i++) {
        pc_path_thread *path = thread->active.items[i]->stats.path;
        pc_lock_counts();
        if (path)
            memcpy(path->name, name, sizeof name);
        pc_unlock_counts();
    }
}

static void forget_code(pc_thread_stats *stats, const void *code) {
    for (size_t depth = 0; stats->path && depth < stats->stack.len; depth++) {
        if (stats->stack.items[depth].site.code != code)
            continue;
        pc_lock_layout();
        stats->stack.items[depth].site.code = NULL;
        pc_unlock_layout();
    }
}

void pc_threads_forget_code(const void *code) {
    for (size_t i = 0; i < threads.len; i++)
        for (size_t at = 0; at < threads.items[i]->recordings.len; at++)
            forget_code(&threads.items[i]->recordings.items[at]->stats, code);
}

bool pc_tracer_start(pc_tracer *tracer, pc_traced_thread *thread) {
    if (thread) {
        pc_recording *recording = start_recording(tracer, thread);
        if (!recording)
            return false;
        recording->starts++;
    } else {
        if (!tracer->starts_for_all && !PC_PUSH(tracers_of_all, tracer))
            return false;
        tracer->starts_for_all++;
        for (size_t i = 0; i < threads.len; i++)
            start_recording(tracer, threads.items[i]);
    }
    pc_open_starts++;
    return true;
}

bool pc_tracer_stop(pc_tracer *tracer, pc_traced_thread *thread) {
    pc_recording *own = thread ? find_recording(&thread->recordings, tracer) : NULL;
    if (own && own->starts) {
        own->starts--;
        pause_if_unwanted(thread, own);
    } else if (!tracer->starts_for_all) {
        return false;
    } else if (!--tracer->starts_for_all) {
        REMOVE(tracers_of_all, tracer);
        for (size_t i = 0; i < threads.len; i++)
            pause_if_unwanted(threads.items[i], find_recording(&threads.items[i]->active, tracer));
    }
    pc_open_starts--;
    return true;
}

bool pc_tracer_keep_paths(pc_tracer *tracer) {
    tracer->paths = pc_call_paths_create();
    return tracer->paths;
}

void pc_tracer_clear(pc_tracer *tracer) {
    pc_lock_layout();
    pc_thread_stats_free(&tracer->retired);
    if (tracer->paths) {
        pc_call_paths_destroy(tracer->paths);
        tracer->retired.is_incomplete = !pc_tracer_keep_paths(tracer);
    }
    pc_unlock_layout();
    for (size_t i = 0; i < threads.len; i++) {
        pc_recording *recording = find_recording(&threads.items[i]->recordings, tracer);
        if (recording)
            pc_thread_stats_clear(&recording->stats, tracer->paths);
    }
}

void pc_tracer_free(pc_tracer *tracer) {
    pc_lock_layout();
    pc_thread_stats_free(&tracer->retired);
    for (size_t i = 0; i < threads.len; i++) {
        pc_recording *recording = find_recording(&threads.items[i]->recordings, tracer);
        if (!recording)
            continue;
        REMOVE(threads.items[i]->recordings, recording);
        pc_thread_stats_free(&recording->stats);
        free(recording);
    }
    pc_call_paths_destroy(tracer->paths);
    pc_unlock_layout();
}

const pc_thread_stats *pc_tracer_open_calls(const pc_tracer *tracer, const pc_path_thread *path,
                                            pc_mpi_message *message) {
    for (size_t i = 0; i < threads.len; i++) {
        const pc_recording *recording = find_recording(&threads.items[i]->recordings, tracer);
        if (recording && recording->stats.path == path && recording->stats.stack.len) {
            *message = threads.items[i]->message;
            return &recording->stats;
        }
    }
    return NULL;
}

bool pc_tracer_copy(const pc_tracer *tracer, int64_t now, pc_thread_stats_cells *cells) {
    cells->len = 0;
    bool ok = pc_thread_stats_copy(&tracer->retired, now, cells);
    for (size_t i = 0; ok && i < threads.len; i++) {
        const pc_recording *recording = find_recording(&threads.items[i]->recordings, tracer);
        ok = !recording || pc_thread_stats_copy(&recording->stats, now, cells);
    }
    return ok;
}

/* NOLINTEND(bugprone-sizeof-expression) */
