#include "analysis/imbalance/wait_rules.h"

#include "base/regex.h"
#include "base/word_lists.h"
#include "merge/frame_name.h"

/* Lists of words, for pc_is_among. */

static const char mpi_operations[] =
    "send ssend bsend rsend recv mrecv sendrecv sendrecv_replace probe mprobe wait waitall waitany "
    "waitsome test testall testany testsome start startall barrier bcast gather gatherv scatter "
    "scatterv allgather allgatherv alltoall alltoallv alltoallw reduce allreduce reduce_scatter "
    "reduce_scatter_block scan exscan neighbor_all* init init_thread finalize win_fence win_lock* "
    "win_unlock* win_flush* win_wait win_complete win_create win_allocate* win_free comm_split "
    "comm_split_type comm_dup comm_create* cart_create file_open file_close file_sync file_read* "
    "file_write*";
static const char mpi4py_classes[] = "Comm Intracomm Intercomm Topocomm Cartcomm Graphcomm "
                                     "Distgraphcomm Request Prequest Grequest Message";
static const char mpi4py_window_methods[] = "Fence Lock Lock_all Unlock Unlock_all Flush Flush_all "
                                            "Flush_local Flush_local_all Wait Test Complete";
/* The library's insides matter where unwinding lost the call that led to them. */
static const char mpi_symbols[] =
    "PMPI_* pmpi_* MPIX_* MPIR_* MPID_* MPIDI_* MPIC_* opal_progress* ompi_request_* ompi_coll_* "
    "ompi_sync_wait* mca_pml_* mca_btl_* mca_coll_* ucp_worker_progress __pyx_pw_6mpi4py_3MPI_* "
    "__pyx_pf_6mpi4py_3MPI_* __pyx_f_6mpi4py_3MPI_* mpi4py.MPI.*";
static const char mpi_libraries[] = "libmpi.* libmpi_* libmpich* libmpifort* libopen-pal* "
                                    "mca_pml_* mca_btl_* mca_coll_* mca_mtl_*";

/* PyTorch's collectives and the libraries beneath them: symbols, and the names in its traces. */
static const char collective_symbols[] =
    "gloo:* nccl:* rccl:* xccl:* ucc:* mpi:all* mpi:_* mpi:barrier mpi:broadcast mpi:gather "
    "mpi:scatter mpi:reduce* mpi:send mpi:recv* c10d::ProcessGroup* c10d::Work::* c10d::ops::* "
    "c10d::TCPStore::* c10d::all* c10d::_all* c10d::barrier* c10d::monitored_barrier* "
    "c10d::broadcast* c10d::gather* c10d::scatter* c10d::reduce* c10d::_reduce* c10d::send* "
    "c10d::recv* c10d::wait_tensor _c10d_functional::* record_param_comms ncclKernel_* "
    "ncclDevKernel_* ncclAll* ncclBroadcast ncclBcast ncclReduce* ncclSend ncclRecv ncclGroupEnd "
    "ncclCommInit* rcclKernel* rccl_main_kernel* mscclKernel* torch._C._distributed_c10d.*";
static const char collective_libraries[] = "libgloo.* libgloo_* libnccl.* librccl.*";
static const char torch_distributed_functions[] =
    "all_reduce* all_gather* _all_gather* all_to_all* barrier monitored_barrier broadcast* gather "
    "gather_object scatter scatter_object_list reduce reduce_scatter* _reduce_scatter* send recv "
    "send_object_list recv_object_list isend irecv batch_isend_irecv init_process_group new_group "
    "destroy_process_group _store_based_barrier";

static const char system_calls[] =
    "sleep usleep nanosleep clock_nanosleep sched_yield poll ppoll select pselect epoll_wait "
    "epoll_pwait waitpid wait4 waitid sigwait sigtimedwait sigsuspend futex_wait* "
    "futex_abstimed_wait* "
    "lll_lock_wait* sem_wait sem_timedwait sem_clockwait new_sem_wait* pthread_cond_wait "
    "pthread_cond_timedwait pthread_cond_clockwait pthread_mutex_lock pthread_mutex_timedlock "
    "pthread_rwlock_rdlock pthread_rwlock_wrlock pthread_spin_lock pthread_barrier_wait "
    "pthread_join GOMP_barrier gomp_barrier_wait* gomp_team_barrier_wait* kmpc_barrier kmp_barrier "
    "kmp_fork_barrier kmp_join_barrier "
    "PyThread_acquire_lock* take_gil time_sleep cudaDeviceSynchronize cudaStreamSynchronize "
    "cudaEventSynchronize hipDeviceSynchronize hipStreamSynchronize hipEventSynchronize "
    "cuCtxSynchronize cuStreamSynchronize cuEventSynchronize";
/* Functions of Python's C modules and of Go's run time, whole or as the last parts of a name. */
static const char runtime_calls[] =
    "time.sleep lock.acquire lock.acquire_lock lock.__enter__ RLock.acquire RLock.__enter__ "
    "SemLock.acquire SemLock.__enter__ SimpleQueue.get _ThreadHandle.join _imp.acquire_lock "
    "select.select poll.poll epoll.poll kqueue.control posix.wait posix.waitpid posix.wait4 "
    "posix.waitid posix.sched_yield _signal.pause _signal.sigwait fcntl.flock fcntl.lockf "
    "time.Sleep runtime.usleep runtime.futexsleep runtime.gopark runtime.osyield "
    "sync.(*Mutex).Lock sync.(*RWMutex).Lock sync.(*RWMutex).RLock sync.(*WaitGroup).Wait "
    "sync.(*Cond).Wait [await] [out-of-context]";

/* For samplers that see only Python frames. */
static const struct {
    const char *file, *names;
} python_waits[] = {
    {"threading.py", "wait wait_for acquire join _wait_for_tstate_lock"},
    {"selectors.py", "select"},
    {"subprocess.py", "_try_wait"},
    {"popen_fork.py", "poll wait"},
    {"synchronize.py", "wait __enter__"},
};

static bool take_prefix(pc_bytes *text, const char *prefix) {
    bool found = pc_bytes_starts(*text, prefix);
    if (found)
        *text = pc_bytes_slice(*text, strlen(prefix), text->len);
    return found;
}

static void drop_suffixes(pc_bytes *text, const char *suffixes) {
    for (pc_bytes rest = pc_bytes_of(suffixes); rest.len;) {
        pc_bytes suffix = pc_bytes_split(&rest, ' ');
        if (text->len > suffix.len &&
            pc_bytes_equal(pc_bytes_slice(*text, text->len - suffix.len, text->len), suffix))
            text->len -= suffix.len;
    }
}

/* In any case, and with or without the "i" of the form that does not block. */
static bool is_mpi_operation(pc_bytes name) {
    return pc_is_among(name, mpi_operations, true) ||
           ((take_prefix(&name, "i") || take_prefix(&name, "I")) &&
            pc_is_among(name, mpi_operations, true));
}

static bool is_mpi_symbol(pc_bytes name) {
    if (pc_is_among(name, mpi_symbols, false))
        return true;
    /* The standard reserves MPI_Xxx, but Fortran's spellings are also those of users' routines. */
    if (take_prefix(&name, "MPI_")) {
        if (name.len > 1 && name.data[0] >= 'A' && name.data[0] <= 'Z' && name.data[1] >= 'a')
            return true;
    } else if (!take_prefix(&name, "mpi_") && !take_prefix(&name, "ompi_")) {
        return false;
    }
    drop_suffixes(&name, "_ _ _f _f08 _f08ts");
    return is_mpi_operation(name);
}

static bool is_system_call(pc_bytes name) {
    take_prefix(&name, "__GI_");
    while (take_prefix(&name, "_"))
        continue;
    take_prefix(&name, "libc_");
    return pc_is_among(name, system_calls, false);
}

/* What precedes the last part of a dotted name, back to the dot before. */
static pc_bytes owner_of(pc_bytes name) {
    size_t method = pc_after_last(name, '.').len;
    return pc_after_last(pc_bytes_slice(name, 0, method < name.len ? name.len - method - 1 : 0),
                         '.');
}

/* Here and below, `name` is spelled as in Python, and belongs to no Python source file. */
static bool is_mpi_call(pc_bytes name, bool is_builtin) {
    pc_bytes method = pc_after_last(name, '.');
    pc_bytes owner = owner_of(name);
    if (is_mpi_symbol(name))
        return true;
    if (method.len == name.len) /* mpi4py's class methods, such as Waitall, come bare */
        return is_builtin &&
               (pc_is_among(name, "waitall waitany waitsome testall testany testsome", false) ||
                (is_mpi_operation(name) && name.data[0] <= 'Z'));
    return (pc_is_among(owner, mpi4py_classes, false) && is_mpi_operation(method)) ||
           (pc_bytes_is(owner, "Win") && pc_is_among(method, mpi4py_window_methods, false));
}

static bool is_mpi_file_call(pc_bytes name) {
    return pc_is_among(name, "MPI_File_* PMPI_File_* mpi4py.MPI.File.*", true);
}

static bool is_native_wait(pc_bytes name, bool is_builtin) {
    size_t method = pc_after_last(name, '.').len;
    if (pc_is_among(name, runtime_calls, false))
        return true;
    if (method == name.len)
        return is_builtin ? pc_is_among(name, "sleep select waitpid acquire", false)
                          : is_system_call(name);
    pc_bytes last_two = pc_bytes_slice(name, name.len - method - 1 - owner_of(name).len, name.len);
    return pc_is_among(last_two, runtime_calls, false);
}

static bool is_python_wait(pc_bytes file, pc_bytes name) {
    for (size_t i = 0; i < PC_COUNT(python_waits); i++)
        if (pc_bytes_is(pc_after_last(file, '/'), python_waits[i].file))
            return pc_is_among(pc_after_last(name, '.'), python_waits[i].names, false);
    return false;
}

/* Joins the class and the method of a built-in, and takes off the wrappings of older Pythons. */
static pc_bytes spell(pc_bytes name, uint8_t *room, size_t size) {
    pc_builtin builtin = pc_builtin_parse(name);
    size_t len = builtin.owner.len + 1 + builtin.name.len;
    if (builtin.owner.len && len <= size) {
        memcpy(room, builtin.owner.data, builtin.owner.len);
        room[builtin.owner.len] = '.';
        memcpy(room + builtin.owner.len + 1, builtin.name.data, builtin.name.len);
        return (pc_bytes){room, len};
    }
    name = builtin.name;
    if (take_prefix(&name, "<cyfunction ") || take_prefix(&name, "<")) {
        name = pc_bytes_split(&name, '>');
        name = pc_bytes_split(&name, ' ');
    }
    return name;
}

pc_wait_kind pc_known_wait(pc_bytes file, pc_bytes name) {
    if (pc_bytes_ends(file, "distributed_c10d.py"))
        return pc_is_among(name, torch_distributed_functions, false) ? PC_WAITS_IN_MPI : PC_WORKS;
    if (pc_bytes_ends(file, ".py") || pc_bytes_starts(file, "<frozen "))
        return is_python_wait(file, name) ? PC_WAITS_ON_ITS_OWN : PC_WORKS;
    uint8_t room[256];
    name = spell(name, room, sizeof room);
    name = pc_bytes_split(&name, '@'); /* a symbol's version */
    drop_suffixes(&name, "_[k]");
    bool is_builtin = pc_bytes_is(file, "~") || pc_bytes_is(file, "<built-in>");
    if (pc_bytes_find(file, "mpi4py/MPI") ||
        pc_is_among(pc_after_last(file, '/'), mpi_libraries, false) ||
        is_mpi_call(name, is_builtin))
        return is_mpi_file_call(name) ? PC_WAITS_ON_ITS_OWN : PC_WAITS_IN_MPI;
    if (pc_is_among(name, collective_symbols, false) ||
        pc_is_among(pc_after_last(file, '/'), collective_libraries, false))
        return PC_WAITS_IN_MPI;
    /* A stripped libgomp's time is nearly all spinning, but it also calls the program's work. */
    if ((pc_bytes_starts(name, "libgomp.so") && pc_bytes_find(name, "+0x")) ||
        (pc_is_among(name, "0x* [*", false) &&
         pc_bytes_starts(pc_after_last(file, '/'), "libgomp.so")))
        return PC_WAITS_ITSELF;
    return is_native_wait(name, is_builtin) ? PC_WAITS_ON_ITS_OWN : PC_WORKS;
}

bool pc_wait_rules_add(pc_wait_rules *rules, const char *pattern, bool self_only, pc_error *err) {
    if (rules->len == PC_WAIT_PATTERNS_MAX)
        return pc_fail(err, PC_ERR_USAGE, "at most %d patterns; join them with |",
                       PC_WAIT_PATTERNS_MAX);
    rules->self_only[rules->len] = self_only;
    rules->patterns[rules->len++] = pattern;
    return true;
}

static bool mark_matches(const pc_dictionary *dictionary, const char *pattern, pc_wait_kind kind,
                         pc_wait_kind *waits, pc_error *err) {
    pc_regex *regex = pc_regex_create(pattern, err);
    pc_buffer spelled = {0};
    for (uint32_t frame = 0; regex && frame < dictionary->frames.len; frame++)
        if (waits[frame] < kind && pc_frame_matches(regex, dictionary, frame, &spelled))
            waits[frame] = kind;
    bool ok = regex && pc_regex_check(regex, err) && pc_buffer_finish(&spelled, err);
    pc_regex_destroy(regex);
    pc_buffer_free(&spelled);
    return ok;
}

bool pc_waits_mark(const pc_dictionary *dictionary, const pc_wait_rules *rules, pc_wait_kind *waits,
                   pc_error *err) {
    for (uint32_t frame = 0; frame < dictionary->frames.len; frame++)
        waits[frame] =
            pc_known_wait(pc_frame_file(dictionary, frame), pc_frame_name(dictionary, frame));
    bool ok = true;
    for (size_t i = 0; ok && i < rules->len; i++)
        ok = mark_matches(dictionary, rules->patterns[i],
                          rules->self_only[i] ? PC_WAITS_ITSELF : PC_WAITS_AS_TOLD, waits, err);
    return ok;
}
