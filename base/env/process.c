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
    enum { PARENT = 4, GROUP, SESSION, TERMINAL, FLAGS = 9, THREADS = 20, START = 22 };
    enum { OF_KERNEL = 0x200000 };
    pc_process process = {0};
    pc_buffer text = {0};
    const char *line =
        pc_process_read(pid, "stat", &text) ? strrchr(pc_buffer_text(&text), ')') : NULL;
    if (line) {
        /* A process whose main thread has ended before the others looks like a zombie too. */
        bool has_ended = strpbrk(line, "ZX") && stat_field(line, THREADS) <= 1;
        process = (pc_process){.parent = (long)stat_field(line, PARENT),
                               .group = (long)stat_field(line, GROUP),
                               .session = (long)stat_field(line, SESSION),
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

uint64_t pc_process_key(long pid) {
    return pc_process_find(pid).start_ticks << 22 ^ (uint64_t)pid;
}

bool pc_process_is_named(long pid, const char *names) {
    pc_buffer words = {0};
    pc_process_read(pid, "cmdline", &words);
    const char *program = pc_buffer_text(&words);
    if (strcmp(pc_path_base(program), "perl") == 0)
        program += PC_MIN(strlen(program) + 1, words.len);
    /* A login shell is "-bash", and Slurm's daemon "slurmstepd: [12.0]". */
    pc_bytes rest = pc_bytes_of(pc_path_base(program + (*program == '-')));
    pc_bytes name = pc_bytes_split(&rest, ':');
    bool is = false;
    for (pc_bytes list = pc_bytes_of(names); list.len && !is;)
        is = pc_bytes_equal(pc_bytes_split(&list, ' '), name);
    pc_buffer_free(&words);
    return is;
}
