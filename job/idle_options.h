/* Some options apply only to certain formats, and a user cannot see that they did nothing. */
#pragma once

#include "job/job.h"
#include "job/source.h"

/* Logs each option of `job` that applied to no input of the sorted `profile`. */
void pc_review_idle_options(const pc_job *job, const pc_sources *sources,
                            const pc_profile *profile);
