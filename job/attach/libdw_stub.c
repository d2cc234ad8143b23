#include "job/attach/unwind.h"

bool pc_unwinder_prepare(pc_error *err) {
    return pc_fail(err, PC_ERR_UNSUPPORTED, "--attach needs libdw, which this build lacks");
}

pc_unwinder *pc_unwinder_create(const pc_target_process *process) {
    (void)process;
    return NULL;
}

void pc_unwinder_destroy(pc_unwinder *unwinder) {
    (void)unwinder;
}

bool pc_unwinder_walk(pc_unwinder *unwinder, const pc_thread_state *state, pc_activations *calls,
                      pc_named_frames *frames, pc_arena *arena) {
    (void)unwinder;
    (void)state;
    (void)arena;
    calls->len = frames->len = 0;
    return true;
}
