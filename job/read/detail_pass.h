/* A second reading of a job, with what the page shows of single ranks. Files are written from the
 * first reading, so that they do not depend on whether a page was asked for. */
#pragma once

#include "job/pipeline.h"

/* Fills the collection's `closeup`, if the job wants one, is small enough and can be read again. */
bool pc_detail_pass_read(pc_topology *topology, const pc_merge_options *options,
                         pc_merge_result *result, pc_error *err);
