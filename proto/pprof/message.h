/* Reads a pprof message as the file has it. Its parts come in any order and refer to each other by
 * id, so they are gathered first. Equal samples are summed on the way, which keeps memory flat. */
#pragma once

#include "base/intern.h"
#include "merge/fixed_point.h"
#include "proto/io/stream.h"

/* Texts are places in the string table, not yet checked. Entries that have an id start with it. */

typedef struct {
    uint64_t name, unit;
} pc_pprof_type;

typedef struct {
    uint64_t id, start, offset, file;
} pc_pprof_mapping;

typedef struct {
    uint64_t id, name, system_name, file;
    int64_t start_line;
} pc_pprof_function;

typedef struct {
    uint64_t function;
    int64_t number;
} pc_pprof_line;

typedef struct {
    uint64_t id, mapping, address;
    size_t first_line, end_line; /* in `lines`: the innermost of the inlined calls first */
} pc_pprof_location;

/* A zeroed message is empty. */
typedef struct {
    PC_VECTOR(pc_pprof_type) types;
    /* These three are in the order of their ids. */
    PC_VECTOR(pc_pprof_mapping) mappings;
    PC_VECTOR(pc_pprof_function) functions;
    PC_VECTOR(pc_pprof_location) locations;
    PC_VECTOR(pc_pprof_line) lines;

    pc_buffer text;
    PC_VECTOR(size_t) text_ends; /* by string */

    /* Each is a run of varints: the ids of its locations, innermost first. If labels are kept, a
     * zero and the sample's label fields follow. */
    pc_strings samples;
    PC_VECTOR(pc_value) values; /* by sample and then by type; not scaled */

    int64_t time, duration, period;
    pc_pprof_type period_type;
    uint64_t default_type;
} pc_pprof_message;

void pc_pprof_message_free(pc_pprof_message *message);
/* Reads all of `in`. Free the message even if this fails. */
bool pc_pprof_message_read(pc_pprof_message *message, pc_stream *in, bool keep_labels,
                           pc_error *err);

bool pc_pprof_text(const pc_pprof_message *message, uint64_t string, pc_bytes *text, pc_error *err);

/* The place of `id` in one of the sorted tables, or SIZE_MAX. */
#define PC_PPROF_FIND(table, id)                                                                   \
    pc_pprof_find((table).items, (table).len, sizeof *(table).items, id)

size_t pc_pprof_search(const void *items, size_t len, size_t size, uint64_t id);

static inline size_t pc_pprof_find(const void *items, size_t len, size_t size, uint64_t id) {
    /* Most writers count from 1 with no gaps, which the two ends of the table show. */
    const uint64_t *first = items;
    if (id - 1 < len && *first == 1 && first[(len - 1) * (size / sizeof id)] == len)
        return id - 1;
    return pc_pprof_search(items, len, size, id);
}
