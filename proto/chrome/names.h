/* Interprets the categories and names that PyTorch and VizTracer give their events. */
#pragma once

#include "merge/builder.h"
#include "proto/chrome/scan.h"

typedef enum {
    PC_CATEGORY_OTHER,
    PC_CATEGORY_NO_WORK, /* it covers other events, or is the profiler's own */
    PC_CATEGORY_OPERATOR,
    PC_CATEGORY_ANNOTATION,
    PC_CATEGORY_TORCH_PYTHON,
    PC_CATEGORY_VIZTRACER,
    PC_CATEGORY_KERNEL,
    PC_CATEGORY_MEMORY,
} pc_event_category;

typedef enum {
    PC_EVENT_OPERATOR,   /* PyTorch's own work */
    PC_EVENT_PYTHON,     /* a function with a source file */
    PC_EVENT_OPAQUE,     /* an annotation or a built-in, in which anything may happen */
    PC_EVENT_COLLECTIVE, /* communication that runs on the host */
    PC_EVENT_OTHER,
    /* On a device: */
    PC_EVENT_COMPUTE,
    PC_EVENT_COMMUNICATION,
    PC_EVENT_MEMORY,
} pc_event_role;

/* A name in one category. */
typedef struct {
    uint32_t frame;
    pc_event_role role;
} pc_trace_function;

pc_event_category pc_chrome_category(const pc_event_text *event);
/* Its frame is PC_NONE if memory ran out. */
pc_trace_function pc_chrome_function(pc_builder *dump, pc_event_category category, pc_bytes name);
/* Without the id that PyTorch puts before it. */
pc_bytes pc_chrome_thread_name(pc_bytes label);
