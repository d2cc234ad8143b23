/* Searches bytes, which need not be UTF-8, for regular expressions as Python and Go write them. */
#pragma once

#include "base/bytes.h"
#include "base/error.h"

/* Serves one thread. */
typedef struct pc_regex pc_regex;

/* Returns an expression that the caller owns, or NULL. A bad pattern is PC_ERR_USAGE. */
pc_regex *pc_regex_create(const char *pattern, pc_error *err);
/* `regex` may be NULL. */
void pc_regex_destroy(pc_regex *regex);

/* Whether some part of `text` matches. A search can fail, for want of memory, by backtracking
 * without end, or because the thread's work was cancelled (base/cancel.h). That sticks and makes
 * all searches false, so a caller checks once at the end. */
bool pc_regex_search(pc_regex *regex, pc_bytes text);
/* False if a search has failed. `regex` may be NULL. */
bool pc_regex_check(const pc_regex *regex, pc_error *err);
