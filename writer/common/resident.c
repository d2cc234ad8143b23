#include "writer/common/resident.h"

#include "merge/dictionary.h"
#include "writer/common/thread_clock.h"

#include <unistd.h>

void pc_resident_sample(pc_series *series, const pc_tick *tick, int64_t start) {
    char text[128];
    if (series->points.len && !tick->ends_interval)
        return;
    /* By this thread, since the file of a main thread that has ended is all zeros. */
    if (!pc_thread_file_read(pc_thread_id(), "statm", text, sizeof text))
        return;
    const char *pages = strchr(text, ' ');
    if (!pages)
        return;
    pc_value bytes = (pc_value)strtoll(pages, NULL, 10) * sysconf(_SC_PAGESIZE);
    pc_series_append(series, PC_MAX(tick->to - start, 0), bytes * PC_ONE, PC_ROOT,
                     PC_SERIES_POINTS);
}

bool pc_resident_copy(pc_series *copy, const pc_series *series) {
    copy->points.len = 0;
    for (size_t i = 0; i < series->points.len; i++)
        if (!PC_PUSH(copy->points, series->points.items[i]))
            return false;
    return true;
}
