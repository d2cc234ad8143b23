/* Keeps the list of a job's dumps on this node, from which an epilogue learns what to merge. */
#pragma once

#include "base/error.h"

/* The current job's, for the caller to free; NULL if no scheduler runs one, or none is wanted. */
char *pc_manifest_path(void);
bool pc_manifest_add(const char *manifest, const char *dump, pc_error *err);
