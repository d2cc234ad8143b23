/* The MPI calls that are measured. Others are sampled like any function. */
#include "writer/native/interpose.h"
#include "writer/native/preload/mpi_call.h"

#define BINDING(symbol, operation, ...)                                                            \
    PC_WRAPPER int symbol(PC_MPI_PARAMETERS);                                                      \
    int symbol(PC_MPI_PARAMETERS) {                                                                \
        static pc_mpi_binding binding = {{#symbol}, &(operation), __VA_ARGS__};                    \
        return pc_mpi_call(&binding, (pc_word[]){PC_MPI_ARGUMENTS}, __builtin_frame_address(0),    \
                           __builtin_return_address(0));                                           \
    }

/* Open MPI's Fortran bindings bypass the C ones. The second name serves mpif.h and `use mpi`, and
 * the last two `use mpi_f08`. */
#define WRAP(Name, name, ...)                                                                      \
    static const pc_mpi_operation name##_operation = {"MPI_" #Name, __VA_ARGS__};                  \
    BINDING(MPI_##Name, name##_operation, PC_FROM_C)                                               \
    BINDING(mpi_##name##_, name##_operation, PC_FROM_FORTRAN)                                      \
    BINDING(mpi_##name##_f08_, name##_operation, PC_FROM_FORTRAN)                                  \
    BINDING(mpi_##name##_f08ts_, name##_operation, PC_FROM_FORTRAN)

/* The form that does not block has a request as one more argument. */
#define WRAP_BOTH(Name, name, arguments, ...)                                                      \
    WRAP(Name, name, {arguments, __VA_ARGS__})                                                     \
    WRAP(I##name, i##name, {(arguments) + 1, __VA_ARGS__})

/* Takes the places of the counts. */
#define LARGE(Name, name, ...)                                                                     \
    BINDING(MPI_##Name##_c, name##_operation, PC_FROM_C_LARGE, {"MPI_" #Name}, {__VA_ARGS__})
#define LARGE_BOTH(Name, name, ...)                                                                \
    LARGE(Name, name, __VA_ARGS__) LARGE(I##name, i##name, __VA_ARGS__)

// clang-format off
#define TIMED(Name, name) WRAP(Name, name, {0})
#define ENVELOPE(peer, tag, communicator) .envelope = {peer, tag, communicator}
#define SEND(Name, name) \
    WRAP(Name, name, {6, ONCE(2, 3), .peer = 4}, ENVELOPE(4, 5, 6)) \
    WRAP(I##name, i##name, {7, ONCE(2, 3), .peer = 4})
#define ONCE(count, type) {PC_COUNT_ONCE, count, type}
#define PER_RANK(count, type) {PC_COUNT_PER_RANK, count, type}
#define OWN(counts, type) {PC_COUNTS_OWN, counts, type}
#define ALL(counts, type) {PC_COUNTS_ALL, counts, type}

TIMED(Init, init)
TIMED(Init_thread, init_thread)
WRAP(Finalize, finalize, .effect = PC_ENDS_MPI)
WRAP(Abort, abort, .effect = PC_ENDS_JOB)

SEND(Send, send)
SEND(Ssend, ssend)
SEND(Bsend, bsend)
SEND(Rsend, rsend)
/* Of these two, it is the receiving half that usually waits. */
WRAP(Sendrecv, sendrecv, {12, ONCE(2, 3), .peer = 4}, ENVELOPE(9, 10, 11))
WRAP(Sendrecv_replace, sendrecv_replace, {9, ONCE(2, 3), .peer = 4}, ENVELOPE(6, 7, 8))
WRAP(Recv, recv, ENVELOPE(4, 5, 6))
TIMED(Irecv, irecv)
TIMED(Mrecv, mrecv)
WRAP(Probe, probe, ENVELOPE(1, 2, 3))
WRAP(Iprobe, iprobe, ENVELOPE(1, 2, 3))
WRAP(Mprobe, mprobe, ENVELOPE(1, 2, 3))
TIMED(Start, start)
TIMED(Startall, startall)
TIMED(Wait, wait)
TIMED(Waitall, waitall)
TIMED(Waitany, waitany)
TIMED(Waitsome, waitsome)
TIMED(Test, test)
TIMED(Testall, testall)
TIMED(Testany, testany)
TIMED(Testsome, testsome)

TIMED(Barrier, barrier)
TIMED(Ibarrier, ibarrier)
WRAP_BOTH(Bcast, bcast, 5, ONCE(2, 3), .communicator = 5)
WRAP_BOTH(Reduce, reduce, 7, ONCE(3, 4), .communicator = 7)
WRAP_BOTH(Allreduce, allreduce, 6, ONCE(3, 4), .communicator = 6)
WRAP_BOTH(Scan, scan, 6, ONCE(3, 4))
WRAP_BOTH(Exscan, exscan, 6, ONCE(3, 4))
WRAP_BOTH(Reduce_scatter, reduce_scatter, 6, ALL(3, 4), .communicator = 6)
WRAP_BOTH(Reduce_scatter_block, reduce_scatter_block, 6, PER_RANK(3, 4), .communicator = 6)
WRAP_BOTH(Gather, gather, 8, ONCE(2, 3), .communicator = 8, .root = 7, .at_root = ONCE(5, 6))
WRAP_BOTH(Gatherv, gatherv, 9, ONCE(2, 3), .communicator = 9, .root = 8, .at_root = OWN(5, 7))
WRAP_BOTH(Scatter, scatter, 8, ONCE(5, 6), .communicator = 8, .root = 7, .at_root = ONCE(2, 3))
WRAP_BOTH(Scatterv, scatterv, 9, ONCE(6, 7), .communicator = 9, .root = 8, .at_root = OWN(2, 4))
WRAP_BOTH(Allgather, allgather, 7, ONCE(5, 6), .communicator = 7)
WRAP_BOTH(Allgatherv, allgatherv, 8, OWN(5, 7), .communicator = 8)
WRAP_BOTH(Alltoall, alltoall, 7, PER_RANK(5, 6), .communicator = 7)
WRAP_BOTH(Alltoallv, alltoallv, 9, ALL(6, 8), .communicator = 9)
TIMED(Alltoallw, alltoallw)
TIMED(Neighbor_allgather, neighbor_allgather)
TIMED(Neighbor_alltoall, neighbor_alltoall)
TIMED(Neighbor_alltoallv, neighbor_alltoallv)

TIMED(Comm_dup, comm_dup)
TIMED(Comm_create, comm_create)
TIMED(Comm_split, comm_split)
TIMED(Comm_split_type, comm_split_type)
TIMED(Cart_create, cart_create)
WRAP(Comm_free, comm_free, .effect = PC_FREES_COMMUNICATOR)
WRAP(Comm_disconnect, comm_disconnect, .effect = PC_FREES_COMMUNICATOR)

WRAP(Put, put, {8, ONCE(2, 3), .peer = 4})
WRAP(Get, get, {8, ONCE(2, 3), .peer = 4})
WRAP(Accumulate, accumulate, {9, ONCE(2, 3), .peer = 4})
TIMED(Win_create, win_create)
TIMED(Win_free, win_free)
TIMED(Win_fence, win_fence)
TIMED(Win_lock, win_lock)
TIMED(Win_unlock, win_unlock)
TIMED(Win_flush, win_flush)
TIMED(Win_complete, win_complete)
TIMED(Win_wait, win_wait)

TIMED(File_open, file_open)
TIMED(File_close, file_close)
TIMED(File_sync, file_sync)
WRAP(File_read, file_read, {5, ONCE(3, 4)})
WRAP(File_read_all, file_read_all, {5, ONCE(3, 4)})
WRAP(File_read_at, file_read_at, {6, ONCE(4, 5)})
WRAP(File_read_at_all, file_read_at_all, {6, ONCE(4, 5)})
WRAP(File_write, file_write, {5, ONCE(3, 4)})
WRAP(File_write_all, file_write_all, {5, ONCE(3, 4)})
WRAP(File_write_at, file_write_at, {6, ONCE(4, 5)})
WRAP(File_write_at_all, file_write_at_all, {6, ONCE(4, 5)})

/* Not those with arrays of counts, which could not be handed to an older library as they are. */
LARGE_BOTH(Send, send, 2)
LARGE_BOTH(Ssend, ssend, 2)
LARGE_BOTH(Bsend, bsend, 2)
LARGE_BOTH(Rsend, rsend, 2)
LARGE_BOTH(Recv, recv, 2)
LARGE_BOTH(Bcast, bcast, 2)
LARGE(Sendrecv, sendrecv, 2, 7)
LARGE(Sendrecv_replace, sendrecv_replace, 2)
LARGE(Mrecv, mrecv, 2)
LARGE_BOTH(Reduce, reduce, 3)
LARGE_BOTH(Allreduce, allreduce, 3)
LARGE_BOTH(Scan, scan, 3)
LARGE_BOTH(Exscan, exscan, 3)
LARGE_BOTH(Reduce_scatter_block, reduce_scatter_block, 3)
LARGE_BOTH(Gather, gather, 2, 5)
LARGE_BOTH(Scatter, scatter, 2, 5)
LARGE_BOTH(Allgather, allgather, 2, 5)
LARGE_BOTH(Alltoall, alltoall, 2, 5)
LARGE(Put, put, 2, 6)
LARGE(Get, get, 2, 6)
LARGE(Accumulate, accumulate, 2, 6)
// clang-format on
