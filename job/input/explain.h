/* Puts the resolver's decisions into words. */
#pragma once

#include "base/intern.h"
#include "job/input/resolve.h"
#include "job/warnings.h"

/* Names the files that are left out, and with `explains_all` says what becomes of every file.
 * A caller that resolves again and again gives `told`, to hear of each file and job only once. */
void pc_explain(const pc_candidates *files, const pc_decision *decisions, bool explains_all,
                pc_strings *told, pc_warnings *warnings);
/* ", by the order of the names" and the like, to follow a rank's number; "" if the file itself says
 * so. */
const char *pc_explain_rank_source(const pc_decision *decision);
