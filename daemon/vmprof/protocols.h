/* The routes of vmprof's two servers. With the kinds in uploads.h, this is all that the rest of the
 * daemon knows of vmprof. */
#pragma once

#include "daemon/api/api.h"

/* A zeroed route follows the last. */
extern const pc_route pc_vmprof_routes[];
