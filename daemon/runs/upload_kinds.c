/* Lists every kind of upload: the daemon's own, and those that other tools' protocols add. */
#include "daemon/vmprof/uploads.h"

const pc_upload_kind *const pc_upload_kinds[] = {
    PC_UPLOAD_RANK,  PC_UPLOAD_PROFILE, PC_UPLOAD_FILE,     &pc_vmprof_submission,
    &pc_vmprof_dump, &pc_vmprof_tree,   &pc_vmprof_jit_log, NULL,
};
