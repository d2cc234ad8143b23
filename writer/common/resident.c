#include "writer/common/resident.h"

#include "merge/dictionary.h"
#include "writer/common/other_writer.h"
#include "writer/common/thread_clock.h"

#include <unistd.h>

/* 0 if it is not known. */
static int64_t read_bytes(void) {
    char text[128];
    /* By this thread, since the file of a main thread that has ended is all zeros. */
    if (!pc_thread_file_read(pc_thread_id(), "statm", text, sizeof text))
        return 0;
    const char *pages = strchr(text, ' ');
    return pages ? strtoll(pages, NULL, 10) * sysconf(_SC_PAGESIZE) : 0;
}

pc_resident pc_resident_start(int64_t start) {
    static pid_t first_process;
    if (!first_process)
        first_process = getpid();
    return (pc_resident){.start = start, .inherited = first_process == getpid() ? 0 : read_bytes()};
}

void pc_resident_sample(pc_resident *resident, const pc_tick *tick) {
    if (pc_other_writer_was_first() || (resident->series.points.len && !tick->ends_interval))
        return;
    int64_t bytes = read_bytes();
    pc_value own = PC_MAX(bytes - resident->inherited, 0);
    if (bytes)
        pc_series_append(&resident->series, PC_MAX(tick->to - resident->start, 0), own * PC_ONE,
                         PC_ROOT, PC_SERIES_POINTS);
}

bool pc_resident_copy(pc_series *copy, const pc_resident *resident) {
    copy->points.len = 0;
    for (size_t i = 0; i < resident->series.points.len; i++)
        if (!PC_PUSH(copy->points, resident->series.points.items[i]))
            return false;
    return true;
}
