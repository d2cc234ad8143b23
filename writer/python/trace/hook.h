/* Gets the interpreter's calls and returns to the threads of threads.h, beside any other profiler.
 * The build takes hook_profile.c up to Python 3.11, and hook_monitoring.c from 3.12. */
#pragma once

#include "writer/python/trace/intercept.h"
#include "writer/python/trace/threads.h"

/* For `code`, which has just begun to run on the calling thread. */
static inline pc_traced_call_site pc_site_of_code(PyThreadState *state, const void *token,
                                                  void *code) {
#ifdef PC_INNERMOST_FRAME
    return (pc_traced_call_site){token, PC_INNERMOST_FRAME(state), code};
#else
    (void)state;
    (void)code;
    return (pc_traced_call_site){token};
#endif
}

/* Call after a tracer has started or stopped, for the current thread or for all. False with an
 * exception if the events are not to be had. */
bool pc_hook_update(bool for_all);
