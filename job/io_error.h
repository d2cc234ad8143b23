/* Tells a transient error of the system, which may be gone at the next try, from a permanent one of
 * an input. */
#pragma once

#include "base/atomic_file.h"
#include "job/options.h"

#include <errno.h>

/* As pc_fail_errno, but with PC_ERR_IO only for a transient error. */
static inline bool pc_fail_to_read(pc_error *err, const char *what) {
    bool is_permanent = pc_path_is_to_blame(errno);
    pc_error_set_errno(err, "%s", what);
    if (is_permanent)
        err->code = PC_ERR_UNSUPPORTED;
    return false;
}

static inline bool pc_is_transient(const pc_error *err) {
    return err->code == PC_ERR_IO || err->code == PC_ERR_NOMEM;
}

/* Such a merge locks its outputs, probes every input, and ends at a transient error, since it could
 * not make up for a missed input by being run again. */
static inline bool pc_merge_is_incremental(const pc_merge_options *options) {
    return options->append || options->remove;
}
