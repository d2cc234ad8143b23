/* Finds the line that another thread's frame is running, without the GIL. */
#pragma once

#include <Python.h>

/* `frame` is what PC_INNERMOST_FRAME gave when `code` began to run. The code must still exist; the
 * frame need not. 0 if the line is not known. */
int pc_running_line(const void *frame, PyCodeObject *code);
