/* Writes a call tree's nodes as packed columns. docs/trees.md lists them. */
#pragma once

#include "analysis/calltree/rows.h"
#include "report/render/context.h"

/* Adds its members to the report's JSON object. False if memory ran out. */
bool pc_tree_put_packed(pc_render_context *context, const pc_tree_rows *rows);
