#include "base/env/process.h"

#include "base/atomic_file.h"
#include "base/clock.h"

#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

bool pc_process_read(long pid, const char *name, pc_buffer *content) {
    char path[64];
    snprintf(path, sizeof path, "/proc/%ld/%s", pid, name);
    content->len = 0;
    return pc_file_read(path, content, &(pc_error){0});
}

/* `line` starts at the bracket that ends the name. The fields are numbered as in proc(5). */
static uint64_t stat_field(const char *line, int number) {
    for (int i = 2; line && i < number; i++)
        line = strchr(line + 1, ' ');
    return line ? strtoull(line, NULL, 10) : 0;
}

pc_process pc_process_find(long pid) {
    enum { PARENT = 4, TERMINAL = 7, FLAGS = 9, THREADS = 20, START = 22, OF_KERNEL = 0x200000 };
    pc_process process = {0};
    pc_buffer text = {0};
    const char *line =
        pc_process_read(pid, "stat", &text) ? strrchr(pc_buffer_text(&text), ')') : NULL;
    if (line) {
        /* A process whose main thread has ended before the others looks like a zombie too. */
        bool has_ended = strpbrk(line, "ZX") && stat_field(line, THREADS) <= 1;
        process = (pc_process){.parent = (long)stat_field(line, PARENT),
                               .terminal = (long)stat_field(line, TERMINAL),
                               .start_ticks = stat_field(line, START),
                               .is_running = !has_ended && !(stat_field(line, FLAGS) & OF_KERNEL)};
    }
    pc_buffer_free(&text);
    return process;
}

int64_t pc_process_start_ms(const pc_process *process) {
    double boot = pc_clock_wall() - (double)pc_nanoseconds(CLOCK_BOOTTIME) / 1e9;
    return (int64_t)((boot + (double)process->start_ticks / (double)sysconf(_SC_CLK_TCK)) * 1000);
}
