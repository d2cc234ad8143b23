/* Puts into words where a job's ranks are. The text is raw: make it printable. */
#pragma once

#include "analysis/where/where.h"
#include "report/render/format_number.h"
#include "report/render/frame_labels.h"

/* Adds a few sentences, however many ranks and stacks there are. */
void pc_where_add_verdict(pc_buffer *out, const pc_where *where, const pc_labels *labels);

/* "0-3,8", or "0,2,4,6,... (2048 in all)". */
void pc_where_add_ranks(pc_buffer *out, const pc_rankset *ranks);
/* "receiving from rank 0" or "sending to rank 0". False, and adds nothing, if there is no peer. */
bool pc_where_add_peer(pc_buffer *out, const pc_stack_group *group);
/* "2.5 s", "34 s", "12 min" or "3.1 h". */
pc_figure pc_figure_duration(double seconds);
