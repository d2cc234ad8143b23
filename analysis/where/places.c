#include "analysis/where/places.h"

#include "analysis/imbalance/own_code.h"
#include "base/word_lists.h"
#include "merge/frame_name.h"

typedef struct {
    bool is_known;
    pc_code_owner owner;
    pc_call_kind kind;
} frame_facts;

/* By the operation's name, in any case. The first row that has it counts. */
static const struct {
    pc_call_kind kind;
    const char *names;
} operations[] = {
    {PC_CALL_POLL, "test* iprobe improbe wtime"},
    {PC_CALL_FINALIZE, "finalize"},
    {PC_CALL_RECEIVE, "recv* mrecv probe mprobe sendrecv*"},
    {PC_CALL_SEND, "send ssend bsend rsend"},
    {PC_CALL_COMPLETE, "wait* win_lock* win_unlock* win_flush* lock* unlock* flush*"},
};

static pc_bytes operation_of(pc_bytes name) {
    pc_bytes operation = pc_after_last(pc_builtin_parse(name).name, '.');
    if (pc_is_among(operation, "mpi_* pmpi_*", true))
        pc_bytes_split(&operation, '_');
    while (pc_bytes_ends(operation, "_"))
        operation.len--;
    return operation;
}

static pc_call_kind kind_of(pc_bytes name, pc_wait_kind wait) {
    pc_bytes operation = operation_of(name);
    if (wait >= PC_WAITS_AS_TOLD) {
        for (size_t i = 0; i < PC_COUNT(operations); i++)
            if (pc_is_among(operation, operations[i].names, true))
                return operations[i].kind;
        return PC_CALL_COLLECTIVE;
    }
    if (wait == PC_WORKS)
        return PC_CALL_OTHER;
    if (pc_bytes_find(name, "MPI_File_") || pc_bytes_find(name, "MPI.File"))
        return PC_CALL_FILE;
    if (pc_bytes_find(operation, "sleep"))
        return PC_CALL_SLEEP;
    if (pc_bytes_find(operation, "join") ||
        pc_is_among(operation, "waitpid wait4 waitid _try_wait _wait_for_tstate_lock", false))
        return PC_CALL_JOIN;
    return PC_CALL_SPIN;
}

static const frame_facts *facts_of(pc_places *places, uint32_t frame) {
    frame_facts *facts = PC_TOUCH(&places->frames, frame_facts, frame);
    if (!facts || facts->is_known)
        return facts;
    pc_bytes file = pc_frame_file(places->dictionary, frame);
    pc_bytes name = pc_frame_name(places->dictionary, frame);
    pc_wait_kind wait = places->waits ? places->waits[frame] : pc_known_wait(file, name);
    *facts = (frame_facts){true, pc_code_owner_of(file, name), kind_of(name, wait)};
    return facts;
}

static bool list_path(pc_places *places, uint32_t stack) {
    places->path.len = 0;
    for (; stack != PC_ROOT; stack = places->dictionary->nodes.items[stack].parent)
        if (!PC_PUSH(places->path, stack))
            return false;
    return true;
}

static uint32_t site_of(const pc_dictionary *dictionary, uint32_t call) {
    uint32_t above = dictionary->nodes.items[call].parent;
    bool is_python =
        above != PC_ROOT &&
        pc_bytes_ends(pc_frame_file(dictionary, dictionary->nodes.items[above].frame), ".py");
    return is_python ? above : call;
}

/* Goes from the outermost frame inwards, as far as an MPI call. */
static bool describe(pc_places *places, pc_place *place) {
    *place = (pc_place){.caller = PC_NONE};
    bool is_in_runtime = false;
    bool caller_is_own = false;
    for (size_t i = places->path.len; i-- && place->kind < PC_CALL_FILE;) {
        uint32_t node = places->path.items[i];
        uint32_t frame = places->dictionary->nodes.items[node].frame;
        const frame_facts *facts = facts_of(places, frame);
        if (!facts)
            return false;
        bool is_runtime = facts->owner == PC_RUNTIME_CODE;
        place->stack = node;
        if (!is_runtime || !is_in_runtime || place->caller == PC_NONE ||
            facts->kind >= PC_CALL_FILE)
            place->call = node;
        /* What the run time is asked to do counts, not how it goes about it. */
        if (!is_runtime || facts->kind > place->kind)
            place->kind = facts->kind;
        is_in_runtime = is_runtime;
        if (is_runtime || facts->kind >= PC_CALL_FILE)
            continue;
        if (facts->owner == PC_OWN_CODE || !caller_is_own)
            place->caller = frame;
        caller_is_own |= facts->owner == PC_OWN_CODE;
        place->is_in_program |= facts->owner >= PC_INSTALLED_CODE;
    }
    place->site = site_of(places->dictionary, place->call);
    return true;
}

bool pc_places_find(pc_places *places, uint32_t stack, pc_place *place) {
    pc_place *known = PC_TOUCH(&places->places, pc_place, stack);
    if (!known)
        return false;
    if (known->stack == PC_ROOT && !(list_path(places, stack) && describe(places, known)))
        return false;
    *place = *known;
    return true;
}

bool pc_places_init(pc_places *places, const pc_dictionary *dictionary, const pc_wait_rules *rules,
                    pc_error *err) {
    *places = (pc_places){dictionary};
    if (!rules || !rules->len)
        return true;
    places->waits = PC_NEW_ARRAY(pc_wait_kind, dictionary->frames.len);
    if (!places->waits)
        return pc_fail_nomem(err);
    return pc_waits_mark(dictionary, rules, places->waits, err);
}

void pc_places_free(pc_places *places) {
    free(places->waits);
    pc_sparse_array_free(&places->frames);
    pc_sparse_array_free(&places->places);
    free(places->path.items);
}
