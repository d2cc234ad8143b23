/* Calls into whichever MPI library the program has.
 *
 * No header of MPI's is used. On 64-bit Linux every argument, be it an int, a pointer or a handle,
 * takes one word, so the words are handed on as they are, and one build serves all libraries. */
#pragma once

#include <stdatomic.h>
#include <stddef.h>
#include <stdint.h>

typedef void *pc_word;

/* As many as the longest call has, MPI_Sendrecv from Fortran. Others ignore the rest. */
enum { PC_MPI_WORDS = 13 };
/* `register`: unoptimised code for ppc64 would save them in the caller's frame, which has room
 * only if the caller passed more than eight. */
#define PC_MPI_PARAMETERS                                                                          \
    register pc_word a, register pc_word b, register pc_word c, register pc_word d,                \
        register pc_word e, register pc_word f, register pc_word g, register pc_word h,            \
        register pc_word i, register pc_word j, register pc_word k, register pc_word l,            \
        register pc_word m
#define PC_MPI_ARGUMENTS a, b, c, d, e, f, g, h, i, j, k, l, m

typedef struct {
    const char *name;
    _Atomic(void *) address;
} pc_mpi_symbol;

void *pc_mpi_search(pc_mpi_symbol *symbol);

/* The next definition after ours, which may be another tool's wrapper; or NULL. */
static inline void *pc_mpi_address(pc_mpi_symbol *symbol) {
    void *address = symbol->address;
    return address ? address : pc_mpi_search(symbol);
}
