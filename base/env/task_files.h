/* Parses the files that the kernel keeps for each thread in /proc/PID/task/TID. */
#pragma once

#include <stdint.h>
#include <stdlib.h>
#include <string.h>

typedef struct {
    long call;                            /* the system call's number, or -1 as in a page fault */
    uintptr_t stack_pointer, instruction; /* 0 if the thread is running */
} pc_task_syscall;

/* The file is "running", or the call's number, perhaps its arguments, and the two pointers. */
static inline pc_task_syscall pc_task_syscall_parse(const char *text) {
    pc_task_syscall found = {.call = strtol(text, NULL, 10)};
    while ((text = strchr(text, ' '))) {
        found.stack_pointer = found.instruction;
        found.instruction = strtoull(++text, NULL, 16);
    }
    return found;
}

/* The counts are of the times that it has left a core, and -1 if the file lacks them. */
typedef struct {
    char state; /* the letter that ps shows, or 0 */
    int64_t sleeps, preemptions;
} pc_task_status;

static inline const char *pc_task_status_field(const char *text, const char *key,
                                               const char *fallback) {
    const char *found = strstr(text, key);
    return found ? found + strlen(key) : fallback;
}

static inline pc_task_status pc_task_status_parse(const char *text) {
    const char *sleeps = pc_task_status_field(text, "\nvoluntary_ctxt_switches:", "-1");
    const char *preemptions = pc_task_status_field(sleeps, "\nnonvoluntary_ctxt_switches:", "-1");
    return (pc_task_status){*pc_task_status_field(text, "\nState:\t", ""),
                            strtoll(sleeps, NULL, 10), strtoll(preemptions, NULL, 10)};
}
