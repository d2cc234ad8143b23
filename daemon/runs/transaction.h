/* A worker's part of daemon/runs/registry.h. */
#pragma once

#include "daemon/runs/registry.h"

/* Carries out the tasks, and gives each its outcome. A deletion comes alone. `store` may be NULL.
 */
void pc_batch_run(pc_batch *batch, pc_store *store, uint64_t body_limit);
