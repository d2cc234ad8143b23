/* Takes out of a frame's name what differs from one process to the next: the addresses of objects,
 * and the ids of threads and processes. */
#pragma once

#include "base/buffer.h"

/* Adds `name` to `out` without them. An offset such as "lib.so+0x1a40" is the same in every
 * process, and a name that is only an address has nothing else to go by, so both stay. */
void pc_add_name_without_ids(pc_buffer *out, pc_bytes name);
/* Whether `name` says nothing but an id, as "tid:4711" does. */
bool pc_name_is_only_id(pc_bytes name);
/* py-spy calls a process `process 123:"COMMAND"`. The length up to COMMAND, or 0 for other text. */
size_t pc_process_label_length(pc_bytes text);
