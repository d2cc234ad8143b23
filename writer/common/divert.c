/* Calls that the loader has bound already go through a slot of the caller's, which is overwritten.
 * All later bindings read the symbol table of the library that defines the function, so its entry
 * is overwritten too. That reaches even the constructors of libraries that are yet to be loaded. */
#include "writer/common/divert.h"

#include <dlfcn.h>
#include <link.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/mman.h>
#include <unistd.h>

// NOLINTBEGIN(performance-no-int-to-ptr)

typedef struct dl_phdr_info library;

typedef struct {
    const pc_diverted_function *items;
    size_t len;
    size_t
        libraries; /* that were loaded before the symbols changed, and whose slots are still due */
} function_list;

/* 0 if the function at `address` is not diverted. Going by address takes in its aliases. */
static uintptr_t replacement_of(const function_list *functions, uintptr_t address) {
    for (size_t i = 0; address && i < functions->len; i++)
        if (address == (uintptr_t)*functions->items[i].original)
            return (uintptr_t)functions->items[i].replacement;
    return 0;
}

static int protection_of(const library *lib, uintptr_t address, uintptr_t page_mask) {
    int protection = PROT_READ;
    for (size_t i = 0; i < lib->dlpi_phnum; i++) {
        const Elf64_Phdr *segment = &lib->dlpi_phdr[i];
        uintptr_t start = lib->dlpi_addr + segment->p_vaddr;
        uintptr_t end = start + segment->p_memsz;
        if (segment->p_type == PT_GNU_RELRO && address >= (start & page_mask) &&
            address < (end & page_mask))
            return PROT_READ;
        if (segment->p_type == PT_LOAD && address >= start && address < end)
            protection |= (segment->p_flags & PF_W ? PROT_WRITE : 0) |
                          (segment->p_flags & PF_X ? PROT_EXEC : 0);
    }
    return protection;
}

static void overwrite(const library *lib, uintptr_t address, uintptr_t value) {
    uintptr_t page_size = (uintptr_t)sysconf(_SC_PAGESIZE);
    void *page = (void *)(address & -page_size);
    int protection = protection_of(lib, address, -page_size);
    bool is_read_only = !(protection & PROT_WRITE);
    if (is_read_only && mprotect(page, page_size, protection | PROT_WRITE) != 0)
        return;
    /* A thread that sees the replacement must also see the original, which that calls. */
    __atomic_store_n((uintptr_t *)address, value, __ATOMIC_RELEASE);
    if (is_read_only)
        mprotect(page, page_size, protection);
}

/* The value of an entry of the dynamic section, or 0. */
static uintptr_t dynamic_value(const library *lib, int64_t tag) {
    for (size_t i = 0; i < lib->dlpi_phnum; i++) {
        if (lib->dlpi_phdr[i].p_type != PT_DYNAMIC)
            continue;
        const Elf64_Dyn *entry = (const Elf64_Dyn *)(lib->dlpi_addr + lib->dlpi_phdr[i].p_vaddr);
        for (; entry->d_tag != DT_NULL; entry++)
            if (entry->d_tag == tag)
                return entry->d_un.d_val;
    }
    return 0;
}

/* The loader has added the library's address to most such entries, but not to all. */
static const void *dynamic_table(const library *lib, int64_t tag) {
    uintptr_t address = dynamic_value(lib, tag);
    return (const void *)(address && address < lib->dlpi_addr ? lib->dlpi_addr + address : address);
}

static void divert_slots(const library *lib, const function_list *functions, int64_t table_tag,
                         int64_t size_tag) {
    const Elf64_Rela *relocations = dynamic_table(lib, table_tag);
    size_t count = relocations ? dynamic_value(lib, size_tag) / sizeof *relocations : 0;
    for (size_t i = 0; i < count; i++) {
        uintptr_t slot = lib->dlpi_addr + relocations[i].r_offset;
        if (!ELF64_R_SYM(relocations[i].r_info) || slot % sizeof slot)
            continue;
        uintptr_t replacement = replacement_of(functions, *(const uintptr_t *)slot);
        if (replacement)
            overwrite(lib, slot, replacement);
    }
}

/* Only the hash table tells how many symbols there are: its last chain ends at the last one. */
static size_t count_symbols(const library *lib) {
    const uint32_t *table = dynamic_table(lib, DT_HASH);
    if (table)
        return table[1];
    table = dynamic_table(lib, DT_GNU_HASH);
    if (!table)
        return 0;
    uint32_t bucket_count = table[0];
    uint32_t first_hashed = table[1];
    const uint32_t *buckets = table + 4 + 2 * (size_t)table[2]; /* after the Bloom filter */
    uint32_t last = 0;
    for (uint32_t i = 0; i < bucket_count; i++)
        last = buckets[i] > last ? buckets[i] : last;
    if (!last)
        return 0;
    while (!(buckets[bucket_count + last - first_hashed] & 1))
        last++;
    return (size_t)last + 1;
}

static int divert_symbols(library *lib, size_t size, void *list) {
    (void)size;
    function_list *functions = list;
    functions->libraries++;
    const Elf64_Sym *symbols = dynamic_table(lib, DT_SYMTAB);
    size_t count = symbols ? count_symbols(lib) : 0;
    for (size_t i = 0; i < count; i++) {
        uintptr_t replacement = replacement_of(functions, lib->dlpi_addr + symbols[i].st_value);
        if (replacement && symbols[i].st_shndx != SHN_UNDEF)
            overwrite(lib, (uintptr_t)&symbols[i].st_value, replacement - lib->dlpi_addr);
    }
    return 0;
}

static int divert_bound_calls(library *lib, size_t size, void *list) {
    (void)size;
    function_list *functions = list;
    divert_slots(lib, functions, DT_JMPREL, DT_PLTRELSZ);
    divert_slots(lib, functions, DT_RELA, DT_RELASZ);
    return --functions->libraries == 0;
}

// NOLINTEND(performance-no-int-to-ptr)

void pc_divert_functions(const pc_diverted_function *functions, size_t count) {
    for (size_t i = 0; i < count; i++)
        *functions[i].original = dlsym(RTLD_DEFAULT, functions[i].name);
    function_list list = {functions, count, 0};
    dl_iterate_phdr(divert_symbols, &list);
    /* A library that another thread is loading is listed before it is relocated, and protecting its
     * slots then would crash the loader. dlsym waits for that thread. Later ones are left alone. */
    (void)dlsym(RTLD_DEFAULT, functions->name);
    dl_iterate_phdr(divert_bound_calls, &list);
}
