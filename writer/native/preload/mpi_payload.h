/* How many bytes an MPI call moves for this rank. */
#pragma once

#include "writer/native/preload/mpi_library.h"

typedef enum {
    PC_FROM_C,
    PC_FROM_C_LARGE, /* MPI 4's forms with counts of 64 bits, such as MPI_Send_c */
    PC_FROM_FORTRAN,
} pc_language;

typedef enum {
    PC_NO_BYTES,
    PC_COUNT_ONCE,
    PC_COUNT_PER_RANK, /* for each rank of the communicator */
    PC_COUNTS_OWN,     /* an array, in which this rank has one */
    PC_COUNTS_ALL,
} pc_count_form;

/* The numbers here and below are places among the arguments, from 1; 0 is none. */
typedef struct {
    pc_count_form form;
    uint8_t count, type;
} pc_extent;

/* Of a call that may wait for one rank. */
typedef struct {
    uint8_t peer, tag, communicator;
} pc_envelope;

/* It names only arguments that are valid whether or not the buffer is MPI_IN_PLACE, which every
 * library and language spells differently. */
typedef struct {
    uint8_t arguments; /* how many the call has in C */
    pc_extent extent;
    uint8_t peer, communicator, root;
    pc_extent at_root;
} pc_payload;

static inline int pc_mpi_integer(const pc_word *words, pc_language language, uint8_t place) {
    pc_word word = words[place - 1];
    return language == PC_FROM_FORTRAN ? *(const int *)word : (int)(intptr_t)word;
}

/* After the call has returned `result`, which in Fortran means nothing. 0 if it failed. */
double pc_payload_bytes(const pc_payload *payload, const pc_word *words, pc_language language,
                        int result);
