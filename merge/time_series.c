#include "merge/time_series.h"

void pc_series_list_free(pc_series_list *list) {
    for (size_t i = 0; i < list->len; i++)
        free(list->items[i].points.items);
    free(list->items);
    *list = (pc_series_list){0};
}

pc_series *pc_series_named(pc_series_list *list, uint32_t name) {
    for (size_t i = 0; i < list->len; i++)
        if (list->items[i].name == name)
            return &list->items[i];
    if (name == PC_NONE || !PC_PUSH(*list, (pc_series){.name = name}))
        return NULL;
    return &list->items[list->len - 1];
}

static pc_point join(pc_point earlier, pc_point later) {
    pc_point higher = later.value > earlier.value ? later : earlier;
    higher.count = earlier.count + later.count;
    return higher;
}

bool pc_series_append(pc_series *series, int64_t at, pc_value value, uint32_t node, size_t limit) {
    pc_point point = {.value = value, .at = at, .node = node, .count = 1};
    pc_point *points = series->points.items;
    size_t len = series->points.len;
    if (len && points[len - 1].count < points[0].count) {
        points[len - 1] = join(points[len - 1], point);
        return true;
    }
    if (limit && len == limit) {
        series->points.len = len / 2;
        for (size_t i = 0; i < len / 2; i++)
            points[i] = join(points[2 * i], points[2 * i + 1]);
    }
    return PC_PUSH(series->points, point);
}
