/* What the sampler adds to the regions. libprofconcat alone has none of it. */
#pragma once

#include "merge/dictionary.h"

#include <pthread.h>
#include <sys/types.h>

typedef struct {
    uint32_t node;        /* of the CCT */
    bool is_in_libraries; /* no frame is of the program's executable */
    bool awaits_child;
} pc_blocked_place;

enum { PC_NODE_FRAMES_MAX = 32 };

/* One node of the CCT stands for a function and those that were inlined into it. */
typedef struct {
    size_t len;
    uint32_t frames[PC_NODE_FRAMES_MAX]; /* from the outside in */
    uint32_t lines[PC_NODE_FRAMES_MAX];  /* that were running; or 0 */
} pc_node_frames;

typedef struct {
    int64_t period_ns;
    /* Before the code nodes of a dump are named. */
    void (*locate)(void);
    /* The dictionary's node beneath `parent` for a code node of the CCT. It may be `parent` itself
     * unless the node `has_samples`. */
    uint32_t (*name)(pc_dictionary *dictionary, uint32_t parent, uint32_t node, bool has_samples);
    /* The same, but its frames have the lines that were running. */
    uint32_t (*name_lines)(pc_dictionary *dictionary, uint32_t parent, uint32_t node,
                           bool has_samples);
    /* False if memory ran out. */
    bool (*frames)(pc_dictionary *dictionary, uint32_t node, pc_node_frames *found);
    /* For a tick: where another thread sleeps, beneath `parent`. False if it does not. */
    bool (*find_blocked)(pid_t thread, pthread_t handle, uint32_t parent, pc_blocked_place *place);
    /* The node of the calling thread's stack, or PC_NONE. Safe in a signal handler. */
    uint32_t (*find_own)(void);
    /* In a forked child. */
    void (*restart)(void);
} pc_sampling;
