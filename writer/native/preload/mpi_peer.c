/* A dump cannot ask MPI, so the calling thread translates each rank before its first call with it.
 * Without mpi.h, MPI_COMM_WORLD is known for Open MPI and for the libraries made from MPICH. */
#include "writer/native/preload/mpi_peer.h"

#include "base/hash_index.h"

#include <errno.h>

enum { MPICH_WORLD = 0x44000000 };

typedef struct {
    pc_word communicator;
    int64_t rank;
} local_rank;

struct pc_peer_cache {
    unsigned generation;
    PC_KEYS(local_rank) keys;
    PC_VECTOR(int32_t) world_ranks; /* by id in `keys` */
};

static struct {
    int (*initialized)(int *);
    int (*test_inter)(pc_word, int *);
    int (*group)(pc_word, pc_word *);
    int (*remote_group)(pc_word, pc_word *);
    int (*group_size)(pc_word, int *);
    int (*translate)(pc_word, int, const int *, pc_word, int *);
    int (*group_free)(pc_word *);
    pc_word (*from_fortran)(int); /* NULL where handles are integers */
    pc_word world;
} mpi;

enum { UNKNOWN, LOOKING, USABLE, UNUSABLE };
static atomic_int library;
static atomic_uint generation;

static void *find(const char *name) {
    return pc_mpi_search(&(pc_mpi_symbol){.name = name});
}

static pc_word word_of(int handle) {
    return (pc_word)(intptr_t)handle; // NOLINT(performance-no-int-to-ptr)
}

static bool load(void) {
    mpi.initialized = find("PMPI_Initialized");
    mpi.test_inter = find("PMPI_Comm_test_inter");
    mpi.group = find("PMPI_Comm_group");
    mpi.remote_group = find("PMPI_Comm_remote_group");
    mpi.group_size = find("PMPI_Group_size");
    mpi.translate = find("PMPI_Group_translate_ranks");
    mpi.group_free = find("PMPI_Group_free");
    if (!mpi.initialized || !mpi.test_inter || !mpi.group || !mpi.remote_group || !mpi.group_size ||
        !mpi.translate || !mpi.group_free)
        return false;
    int has_world = 0; /* a program that uses sessions has none */
    if (mpi.initialized(&has_world) != 0 || !has_world)
        return false;
    mpi.from_fortran = find("ompi_mpi_comm_world") ? find("PMPI_Comm_f2c") : NULL;
    mpi.world = mpi.from_fortran ? mpi.from_fortran(0) : word_of(MPICH_WORLD);
    return mpi.from_fortran || find("MPIR_Dup_fn");
}

static bool is_usable(void) {
    int unknown = UNKNOWN;
    if (library == UNKNOWN && atomic_compare_exchange_strong(&library, &unknown, LOOKING)) {
        int saved = errno;
        library = load() ? USABLE : UNUSABLE;
        errno = saved;
    }
    return library == USABLE;
}

/* It checks the rank, so that a wrong one is still reported for the program's own call. */
static int32_t translate(local_rank local) {
    int is_inter = 0;
    pc_word group = NULL;
    pc_word world = NULL;
    if (mpi.test_inter(local.communicator, &is_inter) != 0)
        return -1;
    if ((is_inter ? mpi.remote_group : mpi.group)(local.communicator, &group) != 0)
        return -1;
    int size = 0;
    int translated = -1;
    mpi.group_size(group, &size);
    if (local.rank < size && mpi.group(mpi.world, &world) == 0) {
        mpi.translate(group, 1, &(int){(int)local.rank}, world, &translated);
        mpi.group_free(&world);
    }
    mpi.group_free(&group);
    return PC_MAX(translated, -1); /* MPI_UNDEFINED for a process that was spawned */
}

/* NULL if memory ran out. */
static struct pc_peer_cache *current_cache(pc_thread_counters *thread) {
    struct pc_peer_cache *cache = thread->peers;
    if (cache && cache->generation == generation)
        return cache;
    if (cache) {
        PC_KEYS_FREE(cache->keys);
        free(cache->world_ranks.items);
        free(cache);
    }
    thread->peers = calloc(1, sizeof *thread->peers);
    if (thread->peers)
        thread->peers->generation = generation;
    return thread->peers;
}

static int32_t look_up(pc_thread_counters *thread, local_rank local) {
    struct pc_peer_cache *cache = current_cache(thread);
    if (!cache)
        return -1;
    if (!PC_RESERVE(cache->world_ranks, cache->keys.len + 1))
        return -1;
    uint32_t id = PC_INTERN(cache->keys, &local);
    if (id == cache->world_ranks.len) {
        int saved = errno;
        cache->world_ranks.items[cache->world_ranks.len++] = -1; /* if an error handler jumps out */
        cache->world_ranks.items[id] = translate(local);
        errno = saved;
    }
    return id == PC_NONE ? -1 : cache->world_ranks.items[id];
}

static int32_t world_rank(pc_thread_counters *thread, pc_envelope envelope, const pc_word *words,
                          pc_language language) {
    local_rank local = {.rank = pc_mpi_integer(words, language, envelope.peer)};
    if (local.rank < 0 || !is_usable())
        return -1;
    int handle = pc_mpi_integer(words, language, envelope.communicator);
    if (!mpi.from_fortran)
        local.communicator = word_of(handle);
    else if (language == PC_FROM_FORTRAN)
        local.communicator = mpi.from_fortran(handle);
    else
        local.communicator = words[envelope.communicator - 1];
    return local.communicator == mpi.world ? (int32_t)local.rank : look_up(thread, local);
}

void pc_mpi_peer_note(pc_thread_counters *thread, pc_envelope envelope, const pc_word *words,
                      pc_language language) {
    int32_t peer = envelope.peer ? world_rank(thread, envelope, words, language) : -1;
    int32_t tag = envelope.peer ? pc_mpi_integer(words, language, envelope.tag) : -1;
    PC_STORE_RELEASE(thread->peer, peer);
    PC_STORE_RELEASE(thread->tag, PC_MAX(tag, -1));
}

void pc_mpi_peer_forget_communicators(void) {
    generation++;
}
