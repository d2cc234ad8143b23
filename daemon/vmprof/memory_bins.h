/* Writes the memory plot that both of vmprof's servers send: x, mean, max and trace by bin. */
#pragma once

#include "analysis/memory/resample.h"
#include "daemon/http/server.h"
#include "proto/io/json/writer.h"

enum { PC_VMPROF_BINS = 99 };

typedef struct {
    const pc_dictionary *dictionary;
    uint64_t rows;
    pc_bin_edges window;
    pc_bin bins[PC_VMPROF_BINS];
} pc_memory_window;

/* Resamples the rows that the request's x0 and x1 ask for. */
bool pc_memory_window_init(pc_memory_window *window, const pc_request *request,
                           const pc_dictionary *dictionary, const pc_series *series, pc_error *err);
/* With the ids of pc_vmprof_read_memory. */
void pc_memory_window_pack(const pc_memory_window *window, pc_buffer *out);
/* With a frame's id plus one, as in vmprof-json. */
void pc_memory_window_json(const pc_memory_window *window, pc_json_writer *json, const char *key);
