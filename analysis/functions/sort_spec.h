/* Parses which functions to list, and in what order, in the terms of Python's pstats. */
#pragma once

#include "base/options.h"

typedef enum {
    PC_BY_SELF,
    PC_BY_CUMULATIVE,
    PC_BY_CALLS,
    PC_BY_PRIMITIVE_CALLS,
    PC_BY_FILE,
    PC_BY_LINE,
    PC_BY_NAME,
    PC_BY_STANDARD_NAME,
    PC_BY_NAME_FILE_LINE,
} pc_sort_key;

typedef struct {
    enum { PC_FIRST_COUNT, PC_FIRST_FRACTION, PC_MATCHING } kind;
    double amount;
    const char *pattern; /* borrowed */
} pc_restriction;

enum { PC_SELECTION_MAX = 16 };

/* A zeroed selection is all functions, by self value. */
typedef struct {
    pc_sort_key keys[PC_SELECTION_MAX];
    pc_restriction restrictions[PC_SELECTION_MAX]; /* applied in order, after sorting */
    size_t key_count, restriction_count;
    bool skips_edges; /* see pc_call_graph_init_functions */
} pc_selection;

/* Adds to a pc_selection keys, or abbreviations of them, that are separated by commas. */
pc_option_parser pc_parse_sort;
/* Adds a count ("20"), a fraction ("0.1") or else a regular expression. */
pc_option_parser pc_parse_restriction;
bool pc_selection_add(pc_selection *selection, pc_restriction restriction, pc_error *err);
/* Whether it has a count or a fraction, and so says itself how many rows are wanted. */
bool pc_selection_is_cut(const pc_selection *selection);
