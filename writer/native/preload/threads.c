/* Has every thread that the program starts sampled. */
#include "writer/native/interpose.h"
#include "writer/native/preload/sampler.h"

#include <pthread.h>
#include <stdlib.h>
#include <threads.h>

typedef struct {
    void *(*posix)(void *);
    thrd_start_t c11;
    void *argument;
} thread_start;

/* NULL for a thread of our own, and if memory ran out: those start as they are. */
static thread_start *wrap(thread_start task) {
    if (pc_is_own_code((uintptr_t)task.posix))
        return NULL;
    thread_start *copy = malloc(sizeof *copy);
    if (copy)
        *copy = task;
    return copy;
}

static thread_start unwrap(void *context) {
    thread_start task = *(thread_start *)context;
    free(context);
    pc_sampler_add_thread(task.posix ? (uintptr_t)task.posix : (uintptr_t)task.c11);
    return task;
}

static void *run_posix(void *context) {
    thread_start task = unwrap(context);
    return task.posix(task.argument);
}

static int run_c11(void *context) {
    thread_start task = unwrap(context);
    return task.c11(task.argument);
}

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)

PC_WRAPPER int pthread_create(pthread_t *thread, const pthread_attr_t *attributes,
                              void *(*routine)(void *), void *argument) {
    thread_start *task = wrap((thread_start){.posix = routine, .argument = argument});
    /* Here and not on the new thread: this one may hold the loader's lock and wait for that. */
    pc_sampler_start();
    int failure = PC_NEXT(pthread_create)(thread, attributes, task ? run_posix : routine,
                                          task ? task : argument);
    if (failure)
        free(task);
    return failure;
}

PC_WRAPPER int thrd_create(thrd_t *thread, thrd_start_t routine, void *argument) {
    thread_start *task = wrap((thread_start){.c11 = routine, .argument = argument});
    pc_sampler_start();
    int result = PC_NEXT(thrd_create)(thread, task ? run_c11 : routine, task ? task : argument);
    if (result != thrd_success)
        free(task);
    return result;
}

// NOLINTEND(readability-inconsistent-declaration-parameter-name)
