/* Reads the stacks of a session.
 *
 * Every record spells out its whole stack, and most of that is the same as in the record before.
 * So a frame is first compared, undecoded, with the one that last stood in its place. */
#pragma once

#include "proto/common/sample_times.h"
#include "proto/io/json/parser.h"
#include "proto/pyinstrument/pyinstrument.h"

/* What one string of a stack says. */
typedef struct {
    uint32_t frame;      /* PC_NONE for PC_PYINSTRUMENT_SELF */
    uint32_t class_name; /* a string; PC_EMPTY if there is none */
    int64_t line;
    pc_value samples;
    bool has_line, is_hidden, is_thread;
} pc_frame_info;

/* A string of a stack under a given node. */
typedef struct {
    uint32_t parent, spelling;
} pc_frame_visit_key;

typedef struct {
    pc_value inclusive; /* of the records that were read before it last left the stack */
    uint32_t node;
} pc_frame_visit;

/* The caller zeroes it and sets the first four fields. */
typedef struct {
    pc_json *json;
    pc_builder *dump;
    bool keeps_timeline;
    uint32_t metric;

    uint32_t samples_metric;
    size_t count;
    pc_value total;
    pc_sample_times times; /* by node */
    pc_strings spellings;
    PC_VECTOR(pc_frame_info) infos; /* by spelling */
    PC_KEYS(pc_frame_visit_key) keys;
    PC_VECTOR(pc_frame_visit) visits; /* by key */
    pc_ids stack;                     /* visits */
} pc_records;

void pc_records_free(pc_records *records);
/* Reads a stack that is no sample, and gives its node. */
bool pc_records_read_stack(pc_records *records, uint32_t *node);
/* Reads the list of records and adds their self values to the dump. */
bool pc_records_read(pc_records *records, int64_t scale);
/* Adds the notes of all frames. Replaces `*node` by its deepest ancestor that has samples. */
bool pc_records_finish(pc_records *records, uint32_t *node, pc_error *err);
