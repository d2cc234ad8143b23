/* Tells whether the process that wrote a dump still runs. */
#pragma once

#include "base/env/origin.h"

/* True only on evidence: a killed job's dumps must not pass for those of a running one. `path` is
 * the dump that has this origin. */
bool pc_writer_is_running(const char *path, const pc_origin *origin);
