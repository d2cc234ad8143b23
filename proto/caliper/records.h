/* Parses the records of a .cali file.
 *
 * A node is a value of an attribute, and has a parent. Attributes are nodes too: their value is
 * their name, and their ancestors describe them. A snapshot refers to nodes, which stand for all
 * their ancestors as well, and has values of its own. */
#pragma once

#include "merge/builder.h"
#include "proto/common/text_lines.h"

typedef enum {
    PC_CALI_OTHER,
    PC_CALI_REGION,
    /* These describe attributes. */
    PC_CALI_NAME,
    PC_CALI_PROPERTIES,
    PC_CALI_UNIT,
    PC_CALI_ALIAS,
    /* These describe snapshots. */
    PC_CALI_RANK,
    PC_CALI_WORLD_SIZE,
    PC_CALI_CHANNEL,
    PC_CALI_TIME_OFFSET,
} pc_cali_role;

typedef struct {
    pc_cali_role role;
    uint32_t name, unit, alias; /* of `texts`; the last two may be PC_EMPTY */
} pc_cali_attribute;

/* What a node says together with its ancestors, or a snapshot with its nodes. */
typedef struct {
    uint32_t path;             /* the dictionary's node of its regions */
    uint32_t rank, world_size; /* or PC_NONE */
    uint32_t unit, alias;
    bool is_nested, is_time_series;
} pc_cali_context;

typedef struct {
    uint32_t attribute;
    pc_bytes text; /* with its escapes; valid until the next record */
} pc_cali_value;

typedef struct {
    pc_cali_context context;
    uint32_t attribute; /* the one that it names, or PC_NONE */
} pc_cali_node;

typedef enum { PC_CALI_END, PC_CALI_SNAPSHOT, PC_CALI_GLOBALS } pc_cali_kind;

typedef struct {
    pc_text_lines lines;
    pc_builder *dump; /* NULL if paths are not needed */
    pc_strings texts;
    PC_VECTOR(pc_cali_attribute) attributes;

    /* The last record. */
    pc_cali_kind kind;
    pc_cali_context context;
    PC_VECTOR(pc_cali_value) values;

    /* The rest is private. */
    pc_sparse_array nodes; /* pc_cali_node by id */
    uint32_t last_path;    /* of the last region that a node entered */
    pc_buffer unescaped;
    pc_ids frames;
} pc_cali_records;

/* Free it even if this fails. */
bool pc_cali_records_init(pc_cali_records *records, pc_stream *in, pc_builder *dump, pc_error *err);
void pc_cali_records_free(pc_cali_records *records);
/* Reads up to the next record that is no node. A last line with no end is taken only if it has the
 * globals, since it may be cut. */
bool pc_cali_records_next(pc_cali_records *records, pc_error *err);
