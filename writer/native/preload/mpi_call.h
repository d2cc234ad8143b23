/* Measures an MPI call and passes it on. Every MPI wrapper calls this. */
#pragma once

#include "writer/native/preload/mpi_payload.h"

#include <stdbool.h>

typedef enum {
    PC_GOES_ON,
    PC_FREES_COMMUNICATOR,
    PC_ENDS_MPI, /* from then on, the first rank to fail has the others killed */
    PC_ENDS_JOB,
} pc_mpi_effect;

typedef struct {
    const char *name; /* as in C, whichever language calls it */
    pc_payload payload;
    pc_mpi_effect effect;
    pc_envelope envelope;
} pc_mpi_operation;

typedef struct {
    pc_mpi_symbol symbol;
    const pc_mpi_operation *operation;
    pc_language language;
    /* For PC_FROM_C_LARGE: the form with counts of 32 bits, and the places of the counts. */
    pc_mpi_symbol narrow;
    uint8_t counts[2];
} pc_mpi_binding;

/* Makes the call and measures it. `frame` and `caller` are those of the wrapper. */
int pc_mpi_call(pc_mpi_binding *binding, const pc_word words[PC_MPI_WORDS], const void *frame,
                const void *caller);
