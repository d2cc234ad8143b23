/* The part of `ranks` that says how each rank's GPUs spent their time. */
#pragma once

#include "report/render/context.h"

#define PC_DEVICE_COLUMNS ",device_compute,device_communication,device_memory,device_idle"

/* Whether any rank has such data. */
bool pc_has_device_time(const pc_profile *profile);
/* The fields of PC_DEVICE_COLUMNS. */
void pc_put_device_time(pc_render_context *context, const pc_rank *row);
/* A table of text, of the first `count` rows. */
void pc_write_device_time(pc_render_context *context, size_t count);
