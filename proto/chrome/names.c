#include "proto/chrome/names.h"

#include "base/text.h"
#include "base/word_lists.h"

#define CATEGORY(name, category)                                                                   \
    { name, sizeof(name) - 1, PC_CATEGORY_##category }

/* Those with a capital are from before PyTorch 1.13. */
static const struct {
    const char *name;
    size_t len;
    pc_event_category category;
} categories[] = {
    CATEGORY("cpu_op", OPERATOR),
    CATEGORY("fee", VIZTRACER),
    CATEGORY("python_function", TORCH_PYTHON),
    CATEGORY("user_annotation", ANNOTATION),
    CATEGORY("kernel", KERNEL),
    CATEGORY("gpu_memcpy", MEMORY),
    CATEGORY("gpu_memset", MEMORY),
    CATEGORY("gpu_user_annotation", NO_WORK),
    CATEGORY("cuda_sync", NO_WORK),
    CATEGORY("cuda_profiler_range", NO_WORK),
    CATEGORY("Operator", OPERATOR),
    CATEGORY("FEE", VIZTRACER),
    CATEGORY("Kernel", KERNEL),
    CATEGORY("Memcpy", MEMORY),
    CATEGORY("Memset", MEMORY),
};

pc_event_category pc_chrome_category(const pc_event_text *event) {
    pc_bytes name = pc_chrome_unquote(event->category);
    pc_event_category category = PC_CATEGORY_OTHER;
    for (size_t i = 0; i < PC_COUNT(categories) && category == PC_CATEGORY_OTHER; i++)
        if (name.len == categories[i].len && memcmp(name.data, categories[i].name, name.len) == 0)
            category = categories[i].category;
    /* Other tracers use these plain words too, so more must agree. */
    if (category >= PC_CATEGORY_KERNEL && !event->correlation.len && !event->names_stream)
        return PC_CATEGORY_OTHER;
    bool is_recording = pc_bytes_is(name, "Trace") && (pc_bytes_is(event->process, "\"Spans\"") ||
                                                       pc_bytes_is(event->process, "\"Traces\""));
    bool is_overhead = pc_bytes_is(name, "overhead") && pc_bytes_is(event->process, "-1");
    return is_recording || is_overhead ? PC_CATEGORY_NO_WORK : category;
}

static pc_event_role role_of_kernel(pc_bytes name) {
    if (pc_bytes_starts(name, "void "))
        name = pc_bytes_slice(name, strlen("void "), name.len);
    return pc_is_among(name, "nccl* rccl* msccl*", false) ? PC_EVENT_COMMUNICATION
                                                          : PC_EVENT_COMPUTE;
}

static bool is_step(pc_bytes name) {
    int64_t number;
    return pc_bytes_is(pc_bytes_split(&name, '#'), "ProfilerStep") &&
           pc_origin_parse_number(name, INT64_MAX, &number);
}

typedef struct {
    pc_bytes file, name;
    int64_t line;
} source_place;

/* PyTorch writes "model.py(21): forward". */
static bool split_torch_name(pc_bytes text, source_place *place) {
    const uint8_t *close = pc_bytes_find(text, "): ");
    const uint8_t *open = close ? memrchr(text.data, '(', (size_t)(close - text.data)) : NULL;
    if (!open)
        return false;
    place->file = (pc_bytes){text.data, (size_t)(open - text.data)};
    place->name = pc_bytes_slice(text, (size_t)(close - text.data) + strlen("): "), text.len);
    pc_bytes line = {open + 1, (size_t)(close - open) - 1};
    return pc_origin_parse_number(line, INT32_MAX, &place->line);
}

/* VizTracer writes "forward (model.py:21)". A path may have " (" in it, but no Python name has. */
static bool split_viztracer_name(pc_bytes text, source_place *place) {
    const uint8_t *blank = pc_bytes_ends(text, ")") ? pc_bytes_find(text, " (") : NULL;
    const uint8_t *colon = blank ? memrchr(text.data, ':', text.len) : NULL;
    if (!colon || colon < blank)
        return false;
    place->name = (pc_bytes){text.data, (size_t)(blank - text.data)};
    place->file = (pc_bytes){blank + 2, (size_t)(colon - blank) - 2};
    pc_bytes line = pc_bytes_slice(text, (size_t)(colon - text.data) + 1, text.len - 1);
    return pc_origin_parse_number(line, INT32_MAX, &place->line);
}

static pc_event_role role_of(pc_event_category category, pc_bytes name) {
    if (category == PC_CATEGORY_KERNEL)
        return role_of_kernel(name);
    if (category == PC_CATEGORY_MEMORY)
        return PC_EVENT_MEMORY;
    if (category == PC_CATEGORY_OTHER || category == PC_CATEGORY_VIZTRACER)
        return PC_EVENT_OTHER;
    if (pc_is_among(name, "gloo:* mpi:* ucc:*", false))
        return PC_EVENT_COLLECTIVE;
    return category == PC_CATEGORY_OPERATOR && !is_step(name) ? PC_EVENT_OPERATOR : PC_EVENT_OPAQUE;
}

pc_trace_function pc_chrome_function(pc_builder *dump, pc_event_category category, pc_bytes name) {
    source_place place;
    if ((category == PC_CATEGORY_TORCH_PYTHON && split_torch_name(name, &place)) ||
        (category == PC_CATEGORY_VIZTRACER && split_viztracer_name(name, &place)))
        return (pc_trace_function){pc_builder_frame(dump, place.file, place.line, place.name),
                                   PC_EVENT_PYTHON};
    pc_event_role role = role_of(category, name);
    bool is_builtin = category == PC_CATEGORY_TORCH_PYTHON && pc_bytes_starts(name, "<built-in ");
    if (is_step(name))
        name = pc_bytes_of("ProfilerStep*");
    if (!name.len)
        name = pc_bytes_of("[unknown]");
    /* "~" is cProfile's file for built-ins. */
    return (pc_trace_function){pc_builder_frame(dump, pc_bytes_of(is_builtin ? "~" : ""), 0, name),
                               role};
}

pc_bytes pc_chrome_thread_name(pc_bytes label) {
    size_t open = pc_bytes_starts(label, "thread ") ? pc_text_opening_parenthesis(label) : 0;
    return open ? pc_bytes_slice(label, open + 1, label.len - 1) : label;
}
