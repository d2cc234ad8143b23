/* Writes an aligned text table that fits the view's width. Cells are added row by row. */
#pragma once

#include "base/vector.h"
#include "report/render/options.h"

typedef enum {
    PC_NUMBERS, /* aligned right */
    PC_WORDS,   /* aligned left */
    PC_NAMES,   /* aligned left, and cut at the end to fit */
    PC_PATHS,   /* aligned left, and cut at the start to fit */
} pc_content;

typedef struct {
    const char *title;
    pc_content content;
    /* 0 for a column that must stay. Others go where room is short, the highest first. */
    unsigned expendable;
} pc_heading;

enum { PC_TABLE_COLUMNS = 32 };

typedef struct {
    size_t end; /* in the table's text */
    pc_tint tint;
} pc_table_cell;

/* Set `headings` and `columns`, and leave the rest zero. A failure sticks until it is written. */
typedef struct {
    const pc_heading *headings;
    size_t columns;
    pc_buffer text, scratch;
    PC_VECTOR(pc_table_cell) cells;
} pc_table;

/* Add the next cell. Its text is made printable. */
void pc_table_add(pc_table *table, pc_tint tint, pc_bytes text);
void pc_table_add_text(pc_table *table, pc_tint tint, const char *text);
PC_PRINTF(3) void pc_table_printf(pc_table *table, pc_tint tint, const char *format, ...);
/* Adds `count` empty cells. */
void pc_table_skip(pc_table *table, size_t count);
/* Adds what was written to `table->scratch` as the next cell, and empties that. */
void pc_table_add_scratch(pc_table *table, pc_tint tint);

/* Writes the titles and the rows, and frees the table. A column of empty cells is left out. */
void pc_table_finish(pc_table *table, const pc_render_options *view, pc_buffer *out);
