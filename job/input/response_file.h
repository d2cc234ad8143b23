/* Expands inputs of the form @FILE, which has one input a line, or names that end in NUL. */
#pragma once

#include "job/options.h"

/* Adds `inputs` to `expanded`, with each list's lines, kept in `arena`, in its place. */
bool pc_response_files_expand(const pc_texts *inputs, pc_texts *expanded, pc_arena *arena,
                              pc_error *err);
/* The same for the content of one list. The error does not name the file. */
bool pc_response_file_parse(pc_bytes text, pc_texts *expanded, pc_arena *arena, pc_error *err);
