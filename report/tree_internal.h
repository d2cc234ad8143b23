/* What the text and the JSON of a call tree are made from. Private to report/tree*.c. */
#pragma once

#include "report/render/context.h"
#include "report/tree.h"

typedef struct {
    pc_render_context context; /* of the first metric */
    const pc_tree_options *options;
    uint32_t metrics[PC_OUTLINE_METRICS];
    pc_outline outline;
    pc_population population;
} pc_tree_page;

/* The spread of a row's inclusive value in the first metric. False if it is not known. */
bool pc_tree_page_spread(const pc_tree_page *page, size_t row, pc_summary *spread);
/* False if memory ran out. */
bool pc_tree_page_text(const pc_tree_page *page);
