/* The steps of pc_call_dag_init. */
#pragma once

#include "merge/transform/call_dag.h"

/* Fills the lists of the zeroed `flow`, with calls in no order and no shares. False if memory ran
 * out. */
bool pc_call_dag_toposort(pc_call_dag *flow, const pc_dictionary *dictionary,
                          const pc_values *values);
/* Lets recursive calls, sorted by callee, carry time. The calls must then be grouped again. */
bool pc_call_dag_unroll(pc_call_dag *flow);
