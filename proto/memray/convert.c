/* Turns a capture that has been read into metrics, notes and series. */
#include "merge/annotations_memory.h"
#include "proto/memray/capture.h"
#include "proto/memray/lines.h"

#include <inttypes.h>

static const char *const allocator_names[PC_ALLOCATORS] = {
    [PC_PYMALLOC_MALLOC] = "pymalloc_malloc",
    [PC_PYMALLOC_CALLOC] = "pymalloc_calloc",
    [PC_PYMALLOC_REALLOC] = "pymalloc_realloc",
    [PC_MALLOC] = "malloc",
    [PC_REALLOC] = "realloc",
    [PC_CALLOC] = "calloc",
    [PC_POSIX_MEMALIGN] = "posix_memalign",
    [PC_ALIGNED_ALLOC] = "aligned_alloc",
    [PC_MEMALIGN] = "memalign",
    [PC_VALLOC] = "valloc",
    [PC_PVALLOC] = "pvalloc",
    [PC_MMAP] = "mmap",
};

typedef struct {
    uint32_t frame;
    uint32_t node;    /* of its stack less the hidden frames, if `is_needed` */
    uint64_t to_hide; /* how many more frames */
    bool is_needed, is_empty;
} place;

typedef struct {
    pc_capture *capture;
    pc_builder *dump;
    place *places; /* by site */
    uint32_t no_stack;
    PC_KEYS(pc_site) instructions; /* with no parent */
    pc_ids frames;                 /* by instruction */
} converter;

static uint32_t named_frame(pc_builder *dump, const char *name) {
    return pc_builder_frame(dump, pc_bytes_of(""), 0, pc_bytes_of(name));
}

static uint32_t look_up_frame(pc_capture *capture, pc_site site) {
    uint32_t at = PC_INTERN(capture->code_ids, &site.code);
    if (at == PC_NONE)
        return PC_NONE;
    if (at >= capture->codes.len)
        return named_frame(capture->dump, "<unknown>");
    pc_code_object code = capture->codes.items[at];
    pc_bytes table = {pc_buffer_bytes(&capture->line_tables).data + code.table_at, code.table_len};
    if (capture->header.version > 11)
        code.line = pc_python_line(capture->header.python, table, code.line, site.offset);
    return pc_builder_frame_of_ids(capture->dump, code.file, code.line, code.name);
}

/* Line tables are searched from their start, so each instruction is looked up only once. */
static uint32_t frame_of(converter *p, pc_site site) {
    site.parent = 0;
    uint32_t at = PC_INTERN(p->instructions, &site);
    if (at == PC_NONE ||
        (at == p->frames.len && !PC_PUSH(p->frames, look_up_frame(p->capture, site))))
        return PC_NONE;
    return p->frames.items[at];
}

static uint32_t thread_node(const pc_capture *capture, size_t thread) {
    pc_dictionary *dictionary = capture->dump->dictionary;
    pc_bytes name = pc_dictionary_text(dictionary, capture->threads.items[thread].name);
    pc_buffer label = {0};
    pc_buffer_printf(&label, PC_THREAD_PREFIX "%" PRIu64 "%s", capture->thread_ids.items[thread],
                     name.len ? ": " : "");
    pc_buffer_add_bytes(&label, name);
    uint32_t frame = named_frame(capture->dump, pc_buffer_text(&label));
    uint32_t node = label.failure ? PC_NONE : pc_dictionary_node(dictionary, PC_ROOT, frame);
    pc_buffer_free(&label);
    return node;
}

static void place_root(converter *p, place *root, uint64_t thread) {
    const pc_capture *capture = p->capture;
    root->frame = p->no_stack;
    root->is_empty = true;
    if (thread == PC_NONE)
        return;
    if (capture->thread_ids.items[thread] == capture->header.main_thread)
        root->to_hide = capture->header.skipped;
    if (capture->options->split_threads && root->is_needed)
        root->node = thread_node(capture, thread);
}

static void place_call(converter *p, place *call, pc_site site) {
    const place *parent = &p->places[site.parent];
    call->frame = frame_of(p, site);
    call->node = parent->node;
    call->is_empty = parent->to_hide > 0;
    if (call->is_empty)
        call->to_hide = parent->to_hide - 1;
    else if (call->is_needed)
        call->node = pc_dictionary_node(p->dump->dictionary, parent->node, call->frame);
}

static void need_sampled_sites(converter *p, const pc_series *series) {
    for (size_t i = 0; i < series->points.len; i++)
        if (series->points.items[i].node != PC_NONE)
            p->places[series->points.items[i].node].is_needed = true;
}

static bool holds_any(pc_amount amount) {
    return amount.bytes || amount.count;
}

/* Most stacks hold nothing at either moment, and get no node. */
static void place_sites(converter *p) {
    pc_capture *capture = p->capture;
    need_sampled_sites(p, &capture->resident);
    need_sampled_sites(p, &capture->held);
    for (uint32_t site = (uint32_t)capture->sites.len; site--;) {
        const pc_usage *usage = pc_heap_usage(&capture->heap, site);
        uint64_t parent = capture->sites.items[site].parent;
        p->places[site].is_needed |= holds_any(usage->at_peak) || holds_any(usage->live);
        if (parent != PC_NONE)
            p->places[parent].is_needed |= p->places[site].is_needed;
    }
    for (size_t site = 0; site < capture->sites.len; site++) {
        pc_site key = capture->sites.items[site];
        if (key.parent == PC_NONE)
            place_root(p, &p->places[site], key.code);
        else
            place_call(p, &p->places[site], key);
    }
}

static uint32_t node_of(converter *p, uint32_t site) {
    const place *at = &p->places[site];
    return at->is_empty ? pc_dictionary_node(p->dump->dictionary, at->node, p->no_stack) : at->node;
}

static int64_t peak_ms_of(const pc_capture *capture) {
    bool peaked_last = capture->sampled_peaks != capture->heap.peaks;
    return peaked_last ? capture->sampled_ms : capture->peak_ms;
}

/* A killed process never wrote its end time. */
static int64_t duration_ms_of(const pc_capture *capture) {
    return PC_MAX(capture->header.end_ms - capture->header.start_ms, capture->sampled_ms);
}

static bool add_growth(converter *p, bool at_peak, uint32_t metric, pc_error *err) {
    const pc_capture *capture = p->capture;
    size_t sites = capture->sites.len;
    uint32_t *nodes = PC_NEW_ARRAY(uint32_t, sites);
    int64_t *bytes = PC_NEW_ARRAY(int64_t, sites);
    bool ok = (nodes && bytes) || pc_fail_nomem(err);
    for (uint32_t site = 0; nodes && bytes && site < sites; site++) {
        const pc_usage *usage = &capture->heap.sites.items[site];
        bytes[site] = (int64_t)(at_peak ? usage->at_peak : usage->live).bytes;
        nodes[site] = bytes[site] ? node_of(p, site) : PC_NONE;
    }
    pc_holdings holdings = {metric,
                            capture->header.start_ms,
                            at_peak ? peak_ms_of(capture) : duration_ms_of(capture),
                            sites,
                            nodes,
                            bytes};
    ok = ok && pc_growth_place(&capture->growth, &holdings, p->dump, err);
    free(nodes);
    free(bytes);
    return ok;
}

static bool add_metrics(converter *p, bool at_peak, const char *bytes_name, const char *count_name,
                        pc_error *err) {
    int64_t scale;
    uint32_t bytes =
        pc_builder_metric(p->dump, pc_bytes_of(bytes_name), pc_bytes_of("bytes"), &scale);
    uint32_t count =
        pc_builder_metric(p->dump, pc_bytes_of(count_name), pc_bytes_of("count"), &scale);
    bool ok = (bytes != PC_NONE && count != PC_NONE) || pc_fail_nomem(err);
    for (uint32_t site = 0; ok && site < p->capture->sites.len; site++) {
        const pc_usage *usage = &p->capture->heap.sites.items[site];
        pc_amount amount = at_peak ? usage->at_peak : usage->live;
        if (!holds_any(amount))
            continue;
        uint32_t node = node_of(p, site);
        ok = (node != PC_NONE || pc_fail_nomem(err)) &&
             pc_builder_add(p->dump, bytes, node, (pc_value)amount.bytes * PC_ONE, err) &&
             pc_builder_add(p->dump, count, node, (pc_value)amount.count * PC_ONE, err);
    }
    return ok && (!pc_capture_keeps_growth(p->capture) || add_growth(p, at_peak, bytes, err));
}

static bool add_series(converter *p, const char *name, pc_series *series, pc_error *err) {
    for (size_t i = 0; i < series->points.len; i++) {
        pc_point *point = &series->points.items[i];
        point->node = point->node == PC_NONE ? PC_ROOT : node_of(p, point->node);
        if (point->node == PC_NONE)
            return pc_fail_nomem(err);
    }
    return pc_builder_take_series(p->dump, name, series, err);
}

static bool add_count(pc_builder *dump, uint32_t node, const char *name, const char *text,
                      uint64_t number, uint64_t count, pc_error *err) {
    return pc_builder_note(dump, node, name, pc_bytes_of(text), (int64_t)number, PC_SUM,
                           (pc_value)count * PC_ONE, err);
}

static bool add_all_allocations(pc_builder *dump, uint32_t node, pc_amount all, pc_error *err) {
    return (node != PC_NONE || pc_fail_nomem(err)) &&
           add_count(dump, node, PC_NOTE_ALLOCATIONS, "", 0, all.count, err) &&
           add_count(dump, node, PC_NOTE_ALLOCATED_BYTES, "", 0, all.bytes, err);
}

static bool add_lines(converter *p, pc_error *err) {
    pc_sparse_array by_frame = {0};
    pc_amount total = {0};
    bool ok = true;
    for (size_t site = 0; ok && site < p->capture->sites.len; site++) {
        pc_amount all = p->capture->heap.sites.items[site].all;
        uint32_t frame = p->places[site].frame;
        if (!all.count)
            continue;
        pc_amount *sum = frame == PC_NONE ? NULL : PC_TOUCH(&by_frame, pc_amount, frame);
        if (sum)
            pc_amount_add(sum, all.bytes, all.count);
        pc_amount_add(&total, all.bytes, all.count);
        ok = sum || pc_fail_nomem(err);
    }
    for (size_t slot = 0; ok && slot < by_frame.len; slot++)
        ok = add_all_allocations(
            p->dump, pc_dictionary_node(p->dump->dictionary, PC_ROOT, by_frame.ids[slot]),
            PC_CELLS(&by_frame, pc_amount)[slot], err);
    pc_sparse_array_free(&by_frame);
    return ok && add_all_allocations(p->dump, PC_ROOT, total, err);
}

static bool add_sizes(pc_builder *dump, const pc_size_counts *sizes, pc_error *err) {
    uint64_t largest = sizes->largest;
    for (size_t size = 0; size < PC_SMALL_SIZES; size++) {
        if (!sizes->small[size])
            continue;
        largest = PC_MAX(largest, size);
        if (!add_count(dump, PC_ROOT, PC_NOTE_ALLOCATION_SIZE, PC_SIZE_EXACT, size,
                       sizes->small[size], err))
            return false;
    }
    for (size_t i = 0; i < sizes->large.len; i++) {
        uint64_t key = sizes->large.items[i];
        if (!add_count(dump, PC_ROOT, PC_NOTE_ALLOCATION_SIZE,
                       key % 2 ? PC_SIZE_ROUNDED : PC_SIZE_EXACT, key / 2,
                       sizes->large_counts.items[i], err))
            return false;
    }
    return pc_builder_fact(dump, PC_NOTE_LARGEST_ALLOCATION, PC_GREATEST,
                           (pc_value)largest * PC_ONE, err);
}

static pc_value milliseconds(int64_t ms) {
    return (pc_value)ms * (PC_SECOND / 1000);
}

/* What only a capture of all allocations tells. */
static bool add_statistics(converter *p, pc_error *err) {
    const pc_capture *capture = p->capture;
    for (size_t i = 0; i < PC_ALLOCATORS; i++)
        if (allocator_names[i] && capture->by_allocator[i] &&
            !add_count(p->dump, PC_ROOT, PC_NOTE_ALLOCATOR, allocator_names[i], 0,
                       capture->by_allocator[i], err))
            return false;
    return pc_builder_fact(p->dump, PC_NOTE_PEAK_TIME, PC_GREATEST,
                           milliseconds(peak_ms_of(capture)), err) &&
           add_lines(p, err) && add_sizes(p->dump, &capture->sizes, err);
}

static bool add_facts(const pc_capture *capture, pc_error *err) {
    const pc_capture_header *header = &capture->header;
    pc_builder *dump = capture->dump;
    pc_value start = milliseconds(header->start_ms);
    pc_value duration = milliseconds(duration_ms_of(capture));
    return pc_builder_fact(dump, PC_NOTE_START, PC_LEAST, start, err) &&
           pc_builder_fact(dump, PC_NOTE_DURATION, PC_SUM, duration, err) &&
           pc_builder_program(dump, pc_dictionary_text(dump->dictionary, header->command), true,
                              start, err) &&
           add_count(dump, PC_ROOT, PC_NOTE_DEFAULT_METRIC, PC_METRIC_PEAK_BYTES, 0, 1, err) &&
           (!header->hides_objects ||
            pc_builder_fact(dump, PC_NOTE_UNTRACED_PYMALLOC, PC_SUM, PC_ONE, err));
}

bool pc_capture_convert(pc_capture *capture, pc_error *err) {
    converter p = {.capture = capture,
                   .dump = capture->dump,
                   .places = PC_NEW_ARRAY(place, capture->sites.len),
                   .no_stack = named_frame(capture->dump, PC_NO_STACK)};
    if (!p.places)
        return pc_fail_nomem(err);
    place_sites(&p);
    bool ok = add_metrics(&p, true, PC_METRIC_PEAK_BYTES, PC_METRIC_PEAK_ALLOCATIONS, err) &&
              add_metrics(&p, false, PC_METRIC_LEAKED_BYTES, PC_METRIC_LEAKED_ALLOCATIONS, err) &&
              add_series(&p, PC_SERIES_RESIDENT, &capture->resident, err) &&
              add_series(&p, PC_SERIES_HEAP, &capture->held, err) &&
              (capture->header.aggregated || add_statistics(&p, err)) && add_facts(capture, err);
    free(p.places);
    PC_KEYS_FREE(p.instructions);
    free(p.frames.items);
    return ok;
}
