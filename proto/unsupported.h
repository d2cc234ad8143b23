/* Recognises files that profconcat does not read, and says what to do with them. */
#pragma once

#include "base/bytes.h"

/* What a file that starts with `head` is and what to do about it, or NULL if it is none of them. */
const char *pc_unsupported_describe(pc_bytes head);
