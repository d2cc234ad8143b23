/* The parts of `ranks` and `imbalance` that are about GPUs. */
#pragma once

#include "analysis/imbalance/imbalance.h"
#include "report/render/context.h"

#define PC_DEVICE_COLUMNS ",device_compute,device_communication,device_memory,device_idle"

/* Whether any rank has such data. */
bool pc_has_device_time(const pc_profile *profile);
/* The fields of PC_DEVICE_COLUMNS. */
void pc_put_device_time(pc_render_context *context, const pc_rank *row);
/* A table of text, of the first `count` rows. */
void pc_write_device_time(pc_render_context *context, size_t count);

/* A slow GPU makes every host wait alike. So if the devices' work is more uneven than what
 * `imbalance` has found, this replaces it with theirs. The caller frees it even if this fails. */
bool pc_compare_devices(pc_imbalance *imbalance, const pc_wait_rules *rules, size_t detailed,
                        pc_error *err);
