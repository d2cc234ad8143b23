/* Describes an imbalance in plain sentences. The text is raw: make it printable. */
#pragma once

#include "analysis/imbalance/imbalance.h"
#include "report/render/context.h"

void pc_imbalance_summary_write(const pc_imbalance *imbalance, const pc_render_context *context,
                                pc_buffer *out);

/* The reasons to doubt a verdict. */
typedef enum {
    PC_UNSEEN_WAITING,
    PC_LONE_WAIT,
    PC_EVENED_OUT,
    PC_UNEQUAL_SPANS,
    PC_LOST_SPREADS,
    PC_APPROXIMATE,
    PC_CAVEATS
} pc_caveat;

/* Writes nothing if it does not apply. */
void pc_caveat_write(const pc_imbalance *imbalance, const pc_render_context *context,
                     pc_caveat caveat, pc_buffer *out);

#define PC_APPROXIMATE_NOTE                                                                        \
    "The input keeps only each rank's largest values. The others are unknown, and so is a "        \
    "rank's waiting if it may be among them. The dumps themselves, or a merge without "            \
    "--per-rank top, have them all."
