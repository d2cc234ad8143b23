#include "job/read/resident_sum.h"

/* Nanoseconds between two readings of a writer. */
enum { PERIOD = 100000000 };

void pc_resident_sum_free(pc_resident_sum *sum) {
    free(sum->changes.items);
    *sum = (pc_resident_sum){0};
}

/* The numbers come from a file. Within this range, no sum or difference of them overflows. */
static int64_t bounded(pc_value number) {
    return (int64_t)PC_MIN(PC_MAX(number, 0), INT64_MAX / 2);
}

bool pc_resident_sum_add(pc_resident_sum *sum, const pc_series *series, pc_value start_ns) {
    if (!PC_RESERVE(sum->changes, sum->changes.len + series->points.len + 1))
        return false;
    int64_t start = bounded(start_ns);
    sum->start = sum->processes++ ? PC_MIN(sum->start, start) : start;
    pc_value level = 0;
    int64_t at = start;
    int64_t until = start;
    for (size_t i = 0; i < series->points.len; i++) {
        const pc_point *point = &series->points.items[i];
        pc_value value = (pc_value)bounded(point->value / PC_ONE) * PC_ONE;
        at = PC_MAX(at, bounded((pc_value)start + point->at));
        sum->changes.items[sum->changes.len++] = (pc_memory_change){at, value - level};
        level = value;
        until = bounded((pc_value)at + (pc_value)point->count * PERIOD);
    }
    sum->changes.items[sum->changes.len++] = (pc_memory_change){until, -level};
    sum->end = PC_MAX(sum->end, at);
    return true;
}

static int compare_times(const void *a, const void *b) {
    return PC_ORDER(((const pc_memory_change *)a)->at, ((const pc_memory_change *)b)->at);
}

/* Applies the changes before `until`, and gives the highest level that any instant had. */
static pc_point highest_before(const pc_resident_sum *sum, int64_t until, size_t *next,
                               pc_value *level) {
    const pc_memory_change *changes = sum->changes.items;
    pc_point highest = {.value = *level, .at = until - 1};
    for (bool is_first = true; *next < sum->changes.len && changes[*next].at < until;) {
        int64_t at = changes[*next].at;
        for (; *next < sum->changes.len && changes[*next].at == at; ++*next)
            *level += changes[*next].gain;
        if (is_first || *level > highest.value)
            highest = (pc_point){.value = *level, .at = at};
        is_first = false;
    }
    return highest;
}

bool pc_resident_sum_write(pc_resident_sum *sum, pc_series *series) {
    PC_SORT(sum->changes, compare_times);
    int64_t from = sum->changes.items[0].at;
    int64_t readings = (sum->end - from) / PERIOD + 1;
    int64_t count = (readings - 1) / PC_SERIES_POINTS + 1;
    size_t next = 0;
    pc_value level = 0;
    series->points.len = 0;
    for (int64_t done = 0; done < readings; done += count) {
        int64_t until = PC_MIN(from + (done + count) * PERIOD, sum->end + 1);
        pc_point point = highest_before(sum, until, &next, &level);
        point.at -= sum->start;
        point.count = (uint32_t)PC_MIN(count, readings - done);
        if (!PC_PUSH(series->points, point))
            return false;
    }
    return true;
}
