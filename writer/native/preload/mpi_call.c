#include "writer/native/preload/mpi_call.h"

#include "writer/common/warn.h"
#include "writer/native/live_threads.h"
#include "writer/native/preload/call_site.h"
#include "writer/native/preload/mpi_peer.h"
#include "writer/native/process.h"

static bool counts_fit_int(const pc_mpi_binding *binding, const pc_word *words) {
    for (size_t i = 0; i < PC_COUNT(binding->counts) && binding->counts[i]; i++) {
        intptr_t count = (intptr_t)words[binding->counts[i] - 1];
        if (count != (int)count)
            return false;
    }
    return true;
}

/* mpi4py takes a large form to exist if it finds the symbol, which may be only ours. */
static void *function_for(pc_mpi_binding *binding, const pc_word *words) {
    void *function = binding->narrow.address ? NULL : pc_mpi_address(&binding->symbol);
    bool can_narrow = !function && binding->narrow.name && counts_fit_int(binding, words);
    return can_narrow ? pc_mpi_address(&binding->narrow) : function;
}

static int forward(pc_mpi_binding *binding, const pc_word *w) {
    static atomic_bool has_warned;
    int (*function)(PC_MPI_PARAMETERS) = function_for(binding, w);
    if (function)
        return function(w[0], w[1], w[2], w[3], w[4], w[5], w[6], w[7], w[8], w[9], w[10], w[11],
                        w[12]);
    pc_warn_once(&has_warned, "the program calls %s, but has loaded no MPI library that has it",
                 binding->symbol.name);
    return 1;
}

/* MPICH's Fortran bindings call the C ones, and MPI-IO calls collectives. But the open call
 * may also be one that an error handler has left, by an exception or a longjmp. */
static bool is_nested(pc_thread_counters *thread, const void *frame) {
    const pc_counter *open = PC_LOAD_RELAXED(thread->call);
    if (open && !pc_call_site_encloses(open, frame))
        pc_thread_end_call(thread);
    return PC_LOAD_RELAXED(thread->call);
}

int pc_mpi_call(pc_mpi_binding *binding, const pc_word words[PC_MPI_WORDS], const void *frame,
                const void *caller) {
    const pc_mpi_operation *operation = binding->operation;
    pc_thread_counters *thread = pc_this_thread ? pc_this_thread : pc_live_threads_add_counters();
    pc_counter *counter = thread && !is_nested(thread, frame)
                              ? pc_call_site(thread, operation->name, frame, (uintptr_t)caller)
                              : NULL;
    /* An error handler's MPI_Abort is nested, and must not be missed. */
    if (operation->effect == PC_ENDS_JOB || (operation->effect == PC_ENDS_MPI && counter))
        pc_process_dump(operation->effect == PC_ENDS_JOB, counter ? counter->node : PC_NONE);
    if (operation->effect == PC_FREES_COMMUNICATOR)
        pc_mpi_peer_forget_communicators();
    if (!counter)
        return forward(binding, words);
    pc_mpi_peer_note(thread, operation->envelope, words, binding->language);
    pc_thread_begin_call(thread, counter);
    int result = forward(binding, words);
    if (operation->payload.extent.form != PC_NO_BYTES)
        pc_counter_add_amount(
            counter, pc_payload_bytes(&operation->payload, words, binding->language, result));
    pc_thread_end_call(thread);
    return result;
}
