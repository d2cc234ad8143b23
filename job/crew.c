#include "job/crew.h"

#include "base/launcher.h"

#include <pthread.h>

/* Beyond this, reading is bound by memory and each thread only adds a copy of the tables. */
enum { DEFAULT_THREADS_MAX = 16 };

typedef struct worker worker;

typedef struct {
    const pc_crew *crew;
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

size_t pc_crew_size(const pc_team *team, const pc_job *job, const pc_sources *sources) {
    size_t neighbours = pc_team_neighbours(team);
    size_t threads =
        job->threads ? job->threads : PC_MIN(pc_cpu_count() / neighbours, DEFAULT_THREADS_MAX);
    size_t groups = 0;
    for (size_t first = 0; first < sources->len && groups < threads; groups++)
        first = pc_sources_group_end(sources, first);
    return PC_MAX(groups, 1);
}

static void *member_of(const worker *w) {
    return (char *)w->shared->crew->members + w->index * w->shared->crew->member_size;
}

/* Takes the next group; after a failure it empties the queue, so that all stop soon. */
static size_t take_group(queue *shared, bool failed, size_t *first) {
    const pc_sources *sources = &shared->crew->sources;
    pthread_mutex_lock(&shared->mutex);
    *first = failed ? sources->len : shared->next;
    size_t end = shared->next = pc_sources_group_end(sources, *first);
    pthread_mutex_unlock(&shared->mutex);
    return end - *first;
}

/* NOLINTNEXTLINE(misc-no-recursion): only to stand in for a thread that could not start */
static void *work(void *opaque) {
    worker *w = opaque;
    const pc_crew *crew = w->shared->crew;
    bool ok = true;
    for (size_t first, count; (count = take_group(w->shared, !ok, &first));) {
        ok = crew->take(member_of(w), crew->sources.items + first, count, &w->outcome);
        atomic_fetch_add(&crew->progress->done, count);
    }
    for (size_t step = 1; !(w->index & step) && w->index + step < crew->member_count; step *= 2) {
        worker *other = &w->shared->workers[w->index + step];
        if (other->started)
            pthread_join(other->thread, NULL);
        else
            work(other);
        if (ok && other->outcome.code)
            w->outcome = other->outcome;
        ok = ok && !other->outcome.code &&
             (!crew->combine || crew->combine(member_of(w), member_of(other), &w->outcome));
    }
    if (ok)
        w->outcome.code = PC_OK;
    return NULL;
}

bool pc_crew_run(const pc_crew *crew, pc_error *err) {
    queue shared = {crew, PC_NEW_ARRAY(worker, crew->member_count), PTHREAD_MUTEX_INITIALIZER, 0};
    if (!shared.workers)
        return pc_fail_nomem(err);
    /* From the last, so that each is set up before the one that waits for it starts. */
    for (size_t i = crew->member_count; i-- > 1;) {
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
