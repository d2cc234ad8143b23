/* Prints the rows of a call tree as a table, with guides that show who called whom. */
#pragma once

#include "analysis/calltree/rows.h"
#include "report/render/context.h"

typedef enum { PC_TREE_INCLUSIVE, PC_TREE_SELF, PC_TREE_NAMES_ONLY } pc_tree_values;

/* `context` is of the first metric. False if memory ran out. */
bool pc_tree_text(const pc_render_context *context, const pc_tree_rows *rows,
                  pc_tree_values values);
