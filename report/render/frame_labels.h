/* Gives frames short names. The text is raw: make it printable, as a pc_table does. */
#pragma once

#include "merge/dictionary.h"
#include "report/render/text_table.h"

typedef struct {
    const pc_dictionary *dictionary;
    uint32_t *kept; /* by string: how many bytes at the end of a path tell it from all others */
} pc_labels;

/* Free the labels even if this fails. */
bool pc_labels_init(pc_labels *labels, const pc_dictionary *dictionary, pc_error *err);
void pc_labels_free(pc_labels *labels);

/* The function's name, with cProfile's built-ins spelled as in Python: "time.sleep". */
void pc_label_name(pc_buffer *out, const pc_dictionary *dictionary, uint32_t frame);
/* "solver.py:12", "libm.so" or nothing. */
void pc_label_place(pc_buffer *out, const pc_labels *labels, uint32_t frame);
/* "relax (solver.py:12)". */
void pc_label_frame(pc_buffer *out, const pc_labels *labels, uint32_t frame);
/* The same for a sentence. A name that could fill a screen, as a GPU kernel's can, ends where its
 * template arguments begin. */
void pc_label_briefly(pc_buffer *out, const pc_labels *labels, uint32_t frame);
/* Two cells: the name, for a PC_NAMES column, and the place, for a PC_PATHS column. */
void pc_label_cells(pc_table *table, const pc_labels *labels, uint32_t frame, pc_tint tint);
