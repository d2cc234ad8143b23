/* Names and stores the files of profconcat.Profiler, by the same claims as a writer's dumps. */
#pragma once

#include "writer/python/trace/tracer.h"

/* Works out the job of this process. Forks inherit it. */
void pc_profiler_file_init(void);

extern PyMethodDef pc_profiler_file_functions[];
