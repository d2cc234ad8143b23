/* Lists every kind of upload: the daemon's own, and those that other tools' protocols add. */
#pragma once

#include "daemon/runs/store.h"

/* NULL follows the last. */
extern const pc_upload_kind *const pc_upload_kinds[];
