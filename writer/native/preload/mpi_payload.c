#include "writer/native/preload/mpi_payload.h"

#include <stdbool.h>

typedef struct {
    const pc_word *words;
    bool is_fortran; /* which passes addresses; a handle of mpi_f08 is laid out as the older ones */
    bool is_large;
} call;

/* In C, and in Fortran. */
typedef pc_mpi_symbol query[2];
static query type_size = {{"PMPI_Type_size_x"}, {"pmpi_type_size_x_"}};
static query comm_size = {{"PMPI_Comm_size"}, {"pmpi_comm_size_"}};
static query comm_rank = {{"PMPI_Comm_rank"}, {"pmpi_comm_rank_"}};
static query comm_is_inter = {{"PMPI_Comm_test_inter"}, {"pmpi_comm_test_inter_"}};

typedef union {
    int number;
    int64_t size;
} answer;

/* Serial stand-ins for MPI lack these functions, and then the answer is 0. */
static answer ask(const call *c, query question, uint8_t handle) {
    static atomic_bool is_absent[2];
    answer result = {.size = 0};
    int64_t failure;
    int (*function)(pc_word, answer *, int64_t *) =
        is_absent[c->is_fortran] ? NULL : pc_mpi_address(&question[c->is_fortran]);
    if (function)
        function(c->words[handle - 1], &result, &failure);
    else
        is_absent[c->is_fortran] = true;
    return result;
}

static int integer(const call *c, uint8_t place) {
    return pc_mpi_integer(c->words, c->is_fortran ? PC_FROM_FORTRAN : PC_FROM_C, place);
}

static double count_at(const call *c, uint8_t place) {
    return c->is_large ? (double)(intptr_t)c->words[place - 1] : integer(c, place);
}

static double elements(const call *c, pc_extent extent, uint8_t communicator) {
    if (extent.form == PC_COUNT_ONCE)
        return count_at(c, extent.count);
    int ranks = ask(c, comm_size, communicator).number;
    if (extent.form == PC_COUNT_PER_RANK)
        return count_at(c, extent.count) * ranks;
    const int *counts = c->words[extent.count - 1];
    if (extent.form == PC_COUNTS_OWN)
        return ranks ? counts[ask(c, comm_rank, communicator).number] : 0;
    double sum = 0;
    for (int rank = 0; rank < ranks; rank++)
        sum += counts[rank];
    return sum;
}

double pc_payload_bytes(const pc_payload *payload, const pc_word *words, pc_language language,
                        int result) {
    const call c = {words, language == PC_FROM_FORTRAN, language == PC_FROM_C_LARGE};
    const int *status =
        c.is_fortran ? words[payload->arguments] : &result; /* optional in mpi_f08 */
    if (status && *status != 0)
        return 0;
    if (payload->peer && integer(&c, payload->peer) < 0) /* MPI_PROC_NULL */
        return 0;
    /* Between two groups, some ranks' arguments are ignored and may be anything. */
    if (payload->communicator && ask(&c, comm_is_inter, payload->communicator).number)
        return 0;
    bool is_root = payload->root &&
                   integer(&c, payload->root) == ask(&c, comm_rank, payload->communicator).number;
    pc_extent extent = is_root ? payload->at_root : payload->extent;
    double count = elements(&c, extent, payload->communicator);
    return count > 0 ? count * (double)ask(&c, type_size, extent.type).size : 0;
}
