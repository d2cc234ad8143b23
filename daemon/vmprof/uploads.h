/* Declares the kinds of upload that vmprof's clients send. */
#pragma once

#include "daemon/runs/uploads.h"

extern const pc_upload_kind pc_vmprof_submission, pc_vmprof_dump, pc_vmprof_tree, pc_vmprof_jit_log;
