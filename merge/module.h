/* Which package, library or source file a frame belongs to, as far as its names tell. */
#pragma once

#include "merge/dictionary.h"

/* Such as "numpy", "json", "solver.py" or "libmpi.so.40"; empty if nothing tells. Borrowed. */
pc_bytes pc_frame_module(const pc_dictionary *dictionary, uint32_t frame);
