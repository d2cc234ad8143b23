#include "writer/native/unwind/exports.h"

#include "writer/native/unwind/modules.h"

#include <elf.h>

enum { DYNAMIC_MAX = 1024, CHAIN_MAX = 1024, NAME_MAX_LEN = 63 };

typedef struct {
    uintptr_t hashes, symbols, names;
} tables;

static tables tables_of(pc_memory *memory, const pc_module *module) {
    tables found = {0};
    for (size_t i = 0; i < DYNAMIC_MAX; i++) {
        Elf64_Dyn entry;
        if (!pc_memory_read(memory, module->dynamic + i * sizeof entry, &entry, sizeof entry) ||
            entry.d_tag == DT_NULL)
            break;
        /* The loader adds the bias, unless the section is read-only. */
        uintptr_t address = entry.d_un.d_ptr + (entry.d_un.d_ptr < module->bias ? module->bias : 0);
        if (entry.d_tag == DT_GNU_HASH)
            found.hashes = address;
        else if (entry.d_tag == DT_SYMTAB)
            found.symbols = address;
        else if (entry.d_tag == DT_STRTAB)
            found.names = address;
    }
    return found;
}

static bool defines(pc_memory *memory, const tables *in, uint32_t index, const char *name,
                    Elf64_Sym *symbol) {
    char text[NAME_MAX_LEN + 1];
    size_t size = strlen(name) + 1;
    return size <= sizeof text &&
           pc_memory_read(memory, in->symbols + index * sizeof *symbol, symbol, sizeof *symbol) &&
           symbol->st_shndx != SHN_UNDEF &&
           pc_memory_read(memory, in->names + symbol->st_name, text, size) &&
           memcmp(text, name, size) == 0;
}

static uintptr_t find_in(pc_memory *memory, const pc_module *module, const char *name,
                         uint32_t hash) {
    tables in = tables_of(memory, module);
    struct {
        uint32_t buckets, first_symbol, filter_words, filter_shift;
    } head;
    if (!pc_memory_read(memory, in.hashes, &head, sizeof head) || !head.buckets)
        return 0;
    uintptr_t buckets = in.hashes + sizeof head + head.filter_words * sizeof(uint64_t);
    uintptr_t chains = buckets + head.buckets * sizeof hash;
    uint32_t first;
    if (!pc_memory_read(memory, buckets + hash % head.buckets * sizeof hash, &first, sizeof first))
        return 0;
    uint32_t link = first < head.first_symbol; /* its lowest bit ends a chain */
    for (uint32_t index = first; !(link & 1) && index - first < CHAIN_MAX; index++) {
        uintptr_t place = chains + (index - head.first_symbol) * sizeof link;
        Elf64_Sym symbol;
        if (!pc_memory_read(memory, place, &link, sizeof link))
            return 0;
        if ((link | 1) == (hash | 1) && defines(memory, &in, index, name, &symbol))
            return module->bias + symbol.st_value;
    }
    return 0;
}

uintptr_t pc_export_find(pc_memory *memory, const char *name) {
    uint32_t hash = 5381;
    for (const char *letter = name; *letter; letter++)
        hash = hash * 33 + (uint8_t)*letter;
    uintptr_t address = 0;
    for (uint32_t i = 0; !address; i++) {
        const pc_module *module = pc_module_numbered(i);
        if (!module)
            break;
        address = find_in(memory, module, name, hash);
    }
    return address;
}
