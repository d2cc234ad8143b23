/* Inputs of the form @FILE, which has one input a line. */
#pragma once

#include "job/options.h"

/* Adds `inputs` to `expanded`, with each list's lines, kept in `arena`, in its place. */
bool pc_response_files_expand(const pc_texts *inputs, pc_texts *expanded, pc_arena *arena,
                              pc_error *err);
