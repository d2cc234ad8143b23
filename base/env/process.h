/* Reads what this host's process table says about a process. */
#pragma once

#include "base/buffer.h"

typedef struct {
    long parent, group, session;
    long terminal;        /* 0 if it has none */
    uint64_t start_ticks; /* since the boot; 0 if there is no such process */
    bool is_running;      /* false for a zombie, and for a thread of the kernel */
} pc_process;

/* Zeroed if the process is gone or hidden. */
pc_process pc_process_find(long pid);
/* The Unix time at which it began, rounded down to a clock tick. */
int64_t pc_process_start_ms(const pc_process *process);
/* A number that no other process of this boot has had: ids are used again, so it takes in when the
 * process began. */
uint64_t pc_process_key(long pid);
/* Whether its program, or the script that Perl runs in it, is one of the space-separated `names`.
 */
bool pc_process_is_named(long pid, const char *names);
/* Replaces `content` with /proc/PID/NAME. */
bool pc_process_read(long pid, const char *name, pc_buffer *content);
