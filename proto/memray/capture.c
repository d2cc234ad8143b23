#include "proto/memray/capture.h"

enum { ROUNDED_BITS = 10, NS_PER_MS = 1000000 };

void pc_capture_free(pc_capture *capture) {
    PC_KEYS_FREE(capture->code_ids);
    free(capture->codes.items);
    pc_buffer_free(&capture->line_tables);
    PC_KEYS_FREE(capture->thread_ids);
    free(capture->threads.items);
    PC_KEYS_FREE(capture->sites);
    pc_heap_free(&capture->heap);
    pc_growth_free(&capture->growth);
    free(capture->resident.points.items);
    free(capture->held.points.items);
    PC_KEYS_FREE(capture->sizes.large);
    free(capture->sizes.large_counts.items);
}

bool pc_capture_add_code(pc_capture *capture, uint64_t id, pc_code_object code, pc_bytes table) {
    uint32_t at = PC_INTERN(capture->code_ids, &id);
    if (at == PC_NONE || !PC_EXTEND(capture->codes, (size_t)at + 1))
        return false;
    code.table_at = capture->line_tables.len;
    code.table_len = table.len;
    capture->codes.items[at] = code;
    pc_buffer_add_bytes(&capture->line_tables, table);
    return !capture->line_tables.failure;
}

/* Threads that are merged share their sites, but for the main one, which loses frames. */
static bool add_thread(pc_capture *capture, uint64_t id) {
    bool is_apart = capture->options->split_threads || id == capture->header.main_thread;
    uint32_t root = pc_capture_site(capture, PC_NONE, is_apart ? capture->threads.len : PC_NONE, 0);
    return root != PC_NONE && PC_PUSH(capture->threads, (pc_capture_thread){root, root, PC_EMPTY});
}

bool pc_capture_switch_thread(pc_capture *capture, uint64_t id) {
    if (capture->threads.len)
        capture->threads.items[capture->thread].site = capture->site;
    uint32_t thread = PC_INTERN(capture->thread_ids, &id);
    if (thread == PC_NONE || (thread == capture->threads.len && !add_thread(capture, id)))
        return false;
    capture->thread = thread;
    capture->site = capture->threads.items[thread].site;
    return true;
}

bool pc_capture_add_sample(pc_capture *capture, int64_t ms, uint64_t resident, uint64_t held) {
    if (capture->sampled_peaks != capture->heap.peaks)
        capture->peak_ms = capture->sampled_ms;
    capture->sampled_peaks = capture->heap.peaks;
    /* The samples follow the wall clock, which may be set back. */
    capture->sampled_ms = PC_MIN(PC_MAX(ms, capture->sampled_ms), INT64_MAX / NS_PER_MS);
    int64_t at = capture->sampled_ms * NS_PER_MS;
    uint32_t site = capture->notable_site_plus_one - 1;
    size_t limit = capture->options->whole_series ? 0 : PC_SERIES_POINTS;
    capture->notable_size = 0;
    capture->notable_site_plus_one = 0;
    if (pc_capture_keeps_growth(capture) &&
        !pc_growth_sample(&capture->growth, &capture->heap, capture->sampled_ms))
        return false;
    return pc_series_append(&capture->resident, at, (pc_value)resident * PC_ONE, site, limit) &&
           pc_series_append(&capture->held, at, (pc_value)held * PC_ONE, site, limit);
}

bool pc_capture_count_large(pc_size_counts *sizes, uint64_t size) {
    sizes->largest = PC_MAX(sizes->largest, size);
    uint64_t kept = size;
    if (sizes->large.len >= PC_LARGE_SIZES)
        kept &= UINT64_MAX << (64 - __builtin_clzll(size) - ROUNDED_BITS);
    uint64_t key = 2 * kept + (kept != size);
    uint32_t at = PC_INTERN(sizes->large, &key);
    if (at == PC_NONE || !PC_EXTEND(sizes->large_counts, (size_t)at + 1))
        return false;
    sizes->large_counts.items[at]++;
    return true;
}
