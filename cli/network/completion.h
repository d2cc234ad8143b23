/* Writes the completion scripts: the code in completion/, with a table of commands and options. */
#pragma once

#include "base/buffer.h"

bool pc_completion_write(bool for_zsh, pc_buffer *out, pc_error *err);
