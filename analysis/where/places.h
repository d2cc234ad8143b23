/* Says what a thread's current stack means: the call that it is in, and who made it. */
#pragma once

#include "analysis/imbalance/wait_rules.h"
#include "base/sparse_array.h"

typedef enum {
    PC_CALL_OTHER,
    PC_CALL_SPIN,  /* a wait of the run time, which may keep a core busy */
    PC_CALL_SLEEP, /* it ends by itself */
    PC_CALL_JOIN,  /* for a thread or a child of the same rank */
    PC_CALL_FILE,  /* MPI's I/O */
    PC_CALL_POLL,  /* MPI calls that return at once */
    /* The rest wait for other ranks. */
    PC_CALL_COLLECTIVE,
    PC_CALL_FINALIZE,
    PC_CALL_COMPLETE, /* MPI_Wait and its like, and whatever else is between single ranks */
    PC_CALL_SEND,
    PC_CALL_RECEIVE,
} pc_call_kind;

typedef struct {
    uint32_t stack; /* a node: the stack without the frames inside MPI */
    uint32_t call;  /* a node of it: the MPI call, or the one into the run time, or the last */
    uint32_t site;  /* a node: `call`, or its Python line, since mpi4py makes one call of several */
    uint32_t caller; /* a frame: the innermost of the program, or else of a library; or PC_NONE */
    pc_call_kind kind;
    bool is_in_program; /* some frame is the program's own */
} pc_place;

typedef struct {
    const pc_dictionary *dictionary;
    pc_wait_kind *waits;    /* by frame, if there are rules */
    pc_sparse_array frames; /* what is known of each */
    pc_sparse_array places; /* pc_place by node */
    pc_ids path;
} pc_places;

/* `rules` may be NULL. Free the places even if this fails. */
bool pc_places_init(pc_places *places, const pc_dictionary *dictionary, const pc_wait_rules *rules,
                    pc_error *err);
void pc_places_free(pc_places *places);
/* `stack` is not the root. False if memory ran out. */
bool pc_places_find(pc_places *places, uint32_t stack, pc_place *place);
