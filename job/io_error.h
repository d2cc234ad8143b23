/* Tells a fault of the system, which may be gone at the next try, from a flaw of an input. */
#pragma once

#include "base/atomic_file.h"
#include "job/options.h"

#include <errno.h>

/* As pc_fail_errno, but with PC_ERR_IO only for a fault. */
static inline bool pc_fail_to_read(pc_error *err, const char *what) {
    bool is_flaw = pc_path_is_to_blame(errno);
    pc_error_set_errno(err, "%s", what);
    if (is_flaw)
        err->code = PC_ERR_UNSUPPORTED;
    return false;
}

static inline bool pc_is_fault(const pc_error *err) {
    return err->code == PC_ERR_IO || err->code == PC_ERR_NOMEM;
}

/* Other jobs go on without the input. These could not make up for that by being run again. */
static inline bool pc_job_stops_at_faults(const pc_merge_options *options) {
    return options->append || options->remove;
}
