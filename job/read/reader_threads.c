#include "job/read/reader_threads.h"

#include "base/env/launcher.h"

#include <pthread.h>

/* Beyond this, reading is bound by memory and each thread only adds a copy of the tables. */
enum { DEFAULT_THREADS_MAX = 16 };

typedef struct worker worker;

typedef struct {
    const pc_reader_threads *readers;
    worker *workers;
    pthread_mutex_t mutex;
    size_t next; /* the first source that nobody has taken */
} queue;

struct worker {
    queue *shared;
    size_t index;
    pthread_t thread;
    bool started;
    pc_error outcome;
};

size_t pc_reader_threads_size(const pc_topology *topology, const pc_merge_options *options,
                              const pc_input_files *sources) {
    size_t neighbours = pc_topology_neighbours(topology);
    size_t threads = options->threads ? options->threads
                                      : PC_MIN(pc_cpu_count() / neighbours, DEFAULT_THREADS_MAX);
    size_t groups = 0;
    for (size_t first = 0; first < sources->len && groups < threads; groups++)
        first = pc_input_files_group_end(sources, first);
    return PC_MAX(groups, 1);
}

static void *member_of(const worker *w) {
    return (char *)w->shared->readers->members + w->index * w->shared->readers->member_size;
}

/* Takes the next groups; after a failure it empties the queue, so that all stop soon. While many
 * are left it takes several, since a thread's sets of ranks are shorter if its ranks are
 * neighbours. */
static size_t take_groups(queue *shared, bool failed, size_t *first) {
    enum { MOST_AT_ONCE = 64, FEWEST_TURNS_LEFT = 64 };
    const pc_input_files *sources = &shared->readers->sources;
    pthread_mutex_lock(&shared->mutex);
    size_t end = *first = failed ? sources->len : shared->next;
    size_t wanted = (sources->len - end) / (FEWEST_TURNS_LEFT * shared->readers->member_count);
    do
        end = pc_input_files_group_end(sources, end);
    while (end - *first < PC_MIN(wanted, MOST_AT_ONCE));
    shared->next = end;
    pthread_mutex_unlock(&shared->mutex);
    return end - *first;
}

static bool read_groups(worker *w, size_t first, size_t end) {
    const pc_reader_threads *readers = w->shared->readers;
    for (size_t count = 0; first < end; first += count) {
        count = pc_input_files_group_end(&readers->sources, first) - first;
        if (!readers->take(member_of(w), readers->sources.items + first, count, &w->outcome))
            return false;
        atomic_fetch_add(&readers->progress->done, count);
    }
    return true;
}

/* NOLINTNEXTLINE(misc-no-recursion): only to stand in for a thread that could not start */
static void *work(void *opaque) {
    worker *w = opaque;
    const pc_reader_threads *readers = w->shared->readers;
    bool ok = true;
    for (size_t first, count; (count = take_groups(w->shared, !ok, &first));)
        ok = read_groups(w, first, first + count);
    for (size_t step = 1; !(w->index & step) && w->index + step < readers->member_count;
         step *= 2) {
        worker *other = &w->shared->workers[w->index + step];
        if (other->started)
            pthread_join(other->thread, NULL);
        else
            work(other);
        if (ok && other->outcome.code)
            w->outcome = other->outcome;
        ok = ok && !other->outcome.code &&
             (!readers->combine || readers->combine(member_of(w), member_of(other), &w->outcome));
    }
    if (ok)
        w->outcome.code = PC_OK;
    return NULL;
}

bool pc_reader_threads_run(const pc_reader_threads *readers, pc_error *err) {
    queue shared = {readers, PC_NEW_ARRAY(worker, readers->member_count), PTHREAD_MUTEX_INITIALIZER,
                    0};
    if (!shared.workers)
        return pc_fail_nomem(err);
    /* From the last, so that each is set up before the one that waits for it starts. */
    for (size_t i = readers->member_count; i-- > 1;) {
        worker *w = &shared.workers[i];
        w->shared = &shared;
        w->index = i;
        w->started = pthread_create(&w->thread, NULL, work, w) == 0;
    }
    shared.workers[0].shared = &shared;
    work(&shared.workers[0]);
    *err = shared.workers[0].outcome;
    free(shared.workers);
    return !err->code;
}
