/* The table mirrors the loader's list, which grows at its end. Threads that extend it at the same
 * time write the same entries, so none waits for another. A wrong entry can spoil a stack, but
 * cannot cause a fault. */
#include "writer/native/unwind/modules.h"

#include <link.h>
#include <stdatomic.h>
#include <sys/auxv.h>

enum { MODULES_MAX = 8192, SEGMENTS_MAX = 64 };

static pc_module modules[MODULES_MAX];
static _Atomic uint64_t state; /* the generation in the upper half, and the count in the lower */

uint32_t pc_modules_generation(void) {
    return (uint32_t)(state >> 32);
}

uint64_t pc_modules_state(void) {
    return state;
}

const pc_module *pc_module_numbered(uint32_t number) {
    return number < (uint32_t)state ? &modules[number] : NULL;
}

void pc_modules_forget(void) {
    uint64_t seen = state;
    while (!atomic_compare_exchange_weak(&state, &seen, ((seen >> 32) + 1) << 32))
        continue;
}

const pc_module *pc_module_at(uintptr_t address) {
    for (uint32_t i = 0, count = (uint32_t)state; i < count; i++)
        if (address >= modules[i].start && address < modules[i].end)
            return &modules[i];
    return NULL;
}

static void read_segments(pc_memory *memory, uintptr_t bias, uintptr_t segments, size_t count,
                          pc_module *module) {
    for (size_t i = 0; i < PC_MIN(count, SEGMENTS_MAX); i++) {
        Elf64_Phdr segment;
        if (!pc_memory_read(memory, segments + i * sizeof segment, &segment, sizeof segment))
            return;
        uintptr_t start = bias + segment.p_vaddr;
        if (segment.p_type == PT_GNU_EH_FRAME)
            module->eh_frame_hdr = start;
        if (segment.p_type == PT_LOAD && (segment.p_flags & PF_X)) {
            module->start = module->end ? module->start : start;
            module->end = start + segment.p_memsz;
        }
    }
}

static pc_module describe(pc_memory *memory, uintptr_t address, const struct link_map *link) {
    pc_module module = {.bias = link->l_addr, .link = address, .dynamic = (uintptr_t)link->l_ld};
    Elf64_Ehdr header;
    if (!link->l_prev) /* the program, whose header is not at its bias unless it is relocatable */
        read_segments(memory, link->l_addr, getauxval(AT_PHDR), getauxval(AT_PHNUM), &module);
    else if (pc_memory_read(memory, link->l_addr, &header, sizeof header) &&
             memcmp(header.e_ident, ELFMAG, SELFMAG) == 0)
        read_segments(memory, link->l_addr, link->l_addr + header.e_phoff, header.e_phnum, &module);
    return module;
}

/* The link after the last of `count` modules. False if that module is no longer in the list. */
static bool find_next(pc_memory *memory, uint32_t count, uintptr_t *next) {
    *next = (uintptr_t)_r_debug.r_map;
    if (!count)
        return true;
    const pc_module *last = &modules[count - 1];
    struct link_map link;
    if (!pc_memory_read(memory, last->link, &link, sizeof link))
        return false;
    *next = (uintptr_t)link.l_next;
    uintptr_t pointer_to_it = (uintptr_t)link.l_prev + offsetof(struct link_map, l_next);
    return (uintptr_t)link.l_ld == last->dynamic &&
           (count == 1 || pc_memory_word(memory, pointer_to_it) == last->link);
}

void pc_modules_update(pc_memory *memory) {
    bool may_restart = true;
    for (int turn = 0; turn < MODULES_MAX; turn++) {
        uint64_t seen = state;
        uint32_t count = (uint32_t)seen;
        uintptr_t next;
        if (!find_next(memory, count, &next)) {
            if (!may_restart)
                return;
            may_restart = false;
            pc_modules_forget();
            continue;
        }
        struct link_map link;
        if (count == MODULES_MAX || !pc_memory_read(memory, next, &link, sizeof link))
            return;
        pc_module module = describe(memory, next, &link);
        if (state == seen)
            modules[count] = module;
        atomic_compare_exchange_strong(&state, &seen, seen + 1);
    }
}
