/* From /proc, not from the loader, whose locks a forked child may find held for ever. */
#include "writer/native/preload/mappings.h"

#include "base/atomic_file.h"
#include "base/vector.h"
#include "writer/native/counters.h"
#include "writer/native/interpose.h"
#include "writer/native/unwind/modules.h"

#include <errno.h>
#include <pthread.h>
#include <sys/mman.h>

typedef PC_VECTOR(pc_code_mapping *) mapping_list;

static struct state {
    pthread_mutex_t lock;
    pc_code_mapping *newest;
    mapping_list by_node;
    uint32_t located; /* all nodes below this are */
} state = {PTHREAD_MUTEX_INITIALIZER};

void pc_mappings_forget(void) {
    state = (struct state){PTHREAD_MUTEX_INITIALIZER};
}

static pc_code_mapping *intern(pc_code_mapping *wanted, pc_bytes path) {
    static const char deleted[] = " (deleted)";
    if ((wanted->is_deleted = pc_bytes_ends(path, deleted)))
        path.len -= strlen(deleted);
    for (pc_code_mapping *known = state.newest; known; known = known->older)
        if (known->start == wanted->start && known->end == wanted->end &&
            known->offset == wanted->offset && pc_bytes_is(path, known->path))
            return known;
    pc_code_mapping *mapping = calloc(1, sizeof *mapping + path.len + 1);
    if (!mapping)
        return NULL;
    *mapping = *wanted;
    memcpy(mapping->path, path.data, path.len);
    mapping->older = state.newest;
    return state.newest = mapping;
}

/* Each line is "START-END PERMISSIONS OFFSET DEVICE INODE   PATH". */
static pc_code_mapping *find(pc_bytes maps, uintptr_t address) {
    while (maps.len) {
        pc_bytes line = pc_bytes_split(&maps, '\n');
        pc_code_mapping found = {0};
        char *rest;
        found.start = strtoull((const char *)line.data, &rest, 16);
        found.end = strtoull(rest + 1, &rest, 16);
        if (address < found.start || address >= found.end)
            continue;
        found.offset = strtoull(rest + sizeof "rwxp", NULL, 16);
        for (int field = 0; field < 5; field++)
            pc_bytes_split(&line, ' ');
        while (pc_bytes_starts(line, " "))
            line = pc_bytes_slice(line, 1, line.len);
        return intern(&found, line);
    }
    return NULL;
}

static pc_code_mapping *find_among(mapping_list *seen, pc_bytes maps, uintptr_t address) {
    for (size_t i = 0; i < seen->len; i++)
        if (address >= seen->items[i]->start && address < seen->items[i]->end)
            return seen->items[i];
    pc_code_mapping *mapping = find(maps, address);
    if (mapping && PC_PUSH(*seen, mapping)) // NOLINT(bugprone-sizeof-expression)
        mapping->is_unloaded = false;
    return mapping;
}

static void locate(void) {
    uint32_t count = pc_cct_count();
    pc_buffer maps = {0};
    mapping_list seen = {0};
    bool has_room = PC_EXTEND(state.by_node, count); // NOLINT(bugprone-sizeof-expression)
    /* Not /proc/self, which is empty once the main thread has ended. */
    if (state.located < count && has_room &&
        pc_file_read("/proc/thread-self/maps", &maps, &(pc_error){0})) {
        pc_bytes text = pc_bytes_of(pc_buffer_text(&maps));
        for (uint32_t node = state.located; node < count; node++) {
            pc_cct_kind kind = pc_cct[node].kind;
            if (kind == PC_CCT_CODE && !state.by_node.items[node])
                state.by_node.items[node] = find_among(&seen, text, pc_cct[node].key.address);
            if (state.located == node && (kind != PC_CCT_UNFINISHED || node == PC_CCT_ROOT))
                state.located++;
        }
    }
    free(seen.items);
    pc_buffer_free(&maps);
}

/* So that what is loaded there next gets nodes of its own. */
static void retire_unloaded(void) {
    for (pc_code_mapping *mapping = state.newest; mapping; mapping = mapping->older) {
        // NOLINTNEXTLINE(performance-no-int-to-ptr)
        if (mapping->is_unloaded || msync((void *)mapping->start, 1, MS_ASYNC) == 0)
            continue;
        mapping->is_unloaded = true;
        for (size_t node = 0; node < state.by_node.len; node++)
            if (state.by_node.items[node] == mapping)
                pc_cct[node].kind = PC_CCT_UNLOADED;
    }
}

static void under_lock(void (*work)(void)) {
    int saved = errno;
    int could_cancel;
    bool was_unsampled = atomic_exchange(&pc_is_unsampled, true);
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &could_cancel);
    pthread_mutex_lock(&state.lock);
    work();
    pthread_mutex_unlock(&state.lock);
    pthread_setcancelstate(could_cancel, NULL);
    pc_is_unsampled = was_unsampled;
    errno = saved;
}

void pc_mappings_locate(void) {
    under_lock(locate);
}

pc_code_mapping *pc_code_mapping_of(uint32_t node) {
    pthread_mutex_lock(&state.lock);
    pc_code_mapping *mapping = node < state.by_node.len ? state.by_node.items[node] : NULL;
    pthread_mutex_unlock(&state.lock);
    return mapping && mapping->path[0] ? mapping : NULL;
}

// NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name)
PC_WRAPPER int dlclose(void *library) {
    under_lock(locate);
    int result = PC_NEXT(dlclose)(library);
    pc_modules_forget();
    under_lock(retire_unloaded);
    return result;
}
