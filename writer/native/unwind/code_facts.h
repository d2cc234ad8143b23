/* Remembers what the tables and the code say about each address, for all threads. Safe in a signal
 * handler. */
#pragma once

#include "writer/native/unwind/eh_frame.h"

typedef struct {
    pc_unwind_rule rule;
    pc_branch call; /* of a return address: the call that it follows */
} pc_code_facts;

/* With `is_return`, the rule is that of the call before the address. */
pc_code_facts pc_code_facts_at(pc_memory *memory, uintptr_t address, bool is_return);
