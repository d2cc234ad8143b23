/* libdw is loaded privately, not linked: its symbols stay out of the program's reach, and a compute
 * node that lacks it still runs the job. */
#include "writer/native/preload/symbols.h"

#include "base/atomic_file.h"
#include "base/hash_index.h"
#include "writer/common/warn.h"

#include <dlfcn.h>
#include <dwarf.h>
#include <elfutils/libdwfl.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

// clang-format off
#define FUNCTIONS(X) \
    X(dwfl_begin) X(dwfl_end) X(dwfl_report_elf) X(dwfl_report_end) X(dwfl_module_getelf) \
    X(dwfl_module_getsymtab) X(dwfl_module_getsym_info) X(dwfl_build_id_find_debuginfo) \
    X(elf_getphdrnum) X(gelf_getphdr) \
    X(dwarf_begin_elf) X(dwarf_addrdie) X(dwarf_get_units) X(dwarf_getfuncs) X(dwarf_haspc) \
    X(dwarf_child) X(dwarf_siblingof) X(dwarf_tag) X(dwarf_attr_integrate) X(dwarf_formstring) \
    X(dwarf_diename) X(dwarf_decl_file) X(dwarf_decl_line) \
    X(dwarf_diecu) X(dwarf_getsrc_die) X(dwarf_lineno) X(dwarf_linesrc) X(dwarf_formudata)
// clang-format on

#define DECLARE(name) __typeof__(name) *name; // NOLINT(bugprone-macro-parentheses)
static struct { FUNCTIONS(DECLARE) } dw;
static bool is_loaded;
static char why_not_loaded[256];

typedef struct {
    GElf_Addr address;
    pc_symbol symbol; /* with no name if there is none */
    bool has_entry;
    Dwarf_Die entry;
} function_facts;

/* The code that a symbol stands for. */
typedef struct {
    GElf_Addr start;
    uint32_t size;
    int index; /* in the symbol table */
} extent;

struct pc_symbols {
    Dwfl_Module *module;
    Elf *elf;
    GElf_Addr bias;
    /* Only what is in the file itself. A distribution's separate debugging files take every rank
     * tenths of a second and many megabytes to unpack, so only their symbols are used. */
    Dwarf *dwarf;
    /* libdw's own search decodes the whole table for each address: milliseconds in a large file. */
    PC_VECTOR(extent) extents;
    PC_KEYS(uint64_t) offsets;
    PC_VECTOR(function_facts) functions; /* by id in `offsets`, since finding one is a search */
};

void pc_symbols_prepare(void) {
    void *library = dlopen("libdw.so.1", RTLD_NOW | RTLD_LOCAL);
    if (!library)
        library = dlopen(PC_LIBDW_FOLDER "/libdw.so.1", RTLD_NOW | RTLD_LOCAL);
    bool ok = library;
#define LOAD(name) ok = ok && (dw.name = dlsym(library, #name));
    FUNCTIONS(LOAD)
    if (!(is_loaded = ok))
        snprintf(why_not_loaded, sizeof why_not_loaded, "%s", dlerror());
}

/* libdw ends the process if one of its allocations fails, so it is not called near a limit on
 * memory. Asking malloc would move the size from which the program's own blocks are mapped, and
 * usable pages would be filled in if the program has called mlockall. */
static bool has_spare_memory(void) {
    enum { SPARE_BYTES = 16 << 20 };
    static atomic_bool has_warned;
    void *spare = mmap(NULL, SPARE_BYTES, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (spare == MAP_FAILED) {
        pc_warn_once(&has_warned, "memory is short, so some functions are shown as offsets");
        return false;
    }
    munmap(spare, SPARE_BYTES);
    return true;
}

static void list_extents(pc_symbols *symbols) {
    int count = dw.dwfl_module_getsymtab(symbols->module);
    for (int index = 1; index < count; index++) {
        GElf_Sym symbol;
        GElf_Addr start;
        const char *name =
            dw.dwfl_module_getsym_info(symbols->module, index, &symbol, &start, NULL, NULL, NULL);
        int type = name ? GELF_ST_TYPE(symbol.st_info) : STT_FILE;
        /* Assembly often gives neither type nor size. */
        if ((type != STT_FUNC && type != STT_GNU_IFUNC && type != STT_NOTYPE) ||
            symbol.st_shndx == SHN_UNDEF || !symbol.st_name)
            continue;
        /* These only mark a place, as Red Hat's .annobin_init.c and Arm's $x do. */
        if (type == STT_NOTYPE && (name[0] == '.' || name[0] == '$'))
            continue;
        extent code = {start - symbols->bias, (uint32_t)PC_MAX(symbol.st_size, 1), index};
        if (!PC_PUSH(symbols->extents, code))
            return;
    }
}

/* This way of finding files, unlike the standard one, never asks a server. */
static int find_debuginfo(Dwfl_Module *module, void **data, const char *name, Dwarf_Addr base,
                          const char *file, const char *link, GElf_Word checksum, char **found) {
    int fd = dw.dwfl_build_id_find_debuginfo(module, data, name, base, file, link, checksum, found);
    if (fd >= 0)
        fcntl(fd, F_SETFD, FD_CLOEXEC);
    return fd;
}

pc_symbols *pc_symbols_open(const char *path) {
    static atomic_bool has_warned;
    static const Dwfl_Callbacks callbacks = {.find_debuginfo = find_debuginfo};
    if (!is_loaded) {
        pc_warn_once(&has_warned, "functions are shown as offsets, without names: %s",
                     why_not_loaded);
        return NULL;
    }
    if (!has_spare_memory())
        return NULL;
    int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (fd < 0)
        return NULL;
    pc_symbols *symbols = calloc(1, sizeof *symbols);
    Dwfl *session = symbols ? dw.dwfl_begin(&callbacks) : NULL;
    if (!session || !(symbols->module = dw.dwfl_report_elf(session, path, path, fd, 0, true))) {
        close(fd);
    } else if (dw.dwfl_report_end(session, NULL, NULL) == 0 &&
               (symbols->elf = dw.dwfl_module_getelf(symbols->module, &symbols->bias))) {
        symbols->dwarf = dw.dwarf_begin_elf(symbols->elf, DWARF_C_READ, NULL);
        list_extents(symbols);
        return symbols;
    }
    dw.dwfl_end(session);
    free(symbols);
    return NULL;
}

static GElf_Addr address_of(Elf *elf, uint64_t offset) {
    size_t count = 0;
    dw.elf_getphdrnum(elf, &count);
    GElf_Phdr segment;
    for (int i = 0; (size_t)i < count && dw.gelf_getphdr(elf, i, &segment); i++)
        if (segment.p_type == PT_LOAD && offset - segment.p_offset < segment.p_filesz)
            return offset - segment.p_offset + segment.p_vaddr;
    return 0;
}

static bool find_unit(Dwarf *dwarf, GElf_Addr address, Dwarf_Die *unit) {
    if (dw.dwarf_addrdie(dwarf, address, unit))
        return true;
    /* Clang writes no index of addresses. */
    for (Dwarf_CU *next = NULL;
         dw.dwarf_get_units(dwarf, next, &next, NULL, NULL, unit, NULL) == 0;)
        if (dw.dwarf_haspc(unit, address) > 0)
            return true;
    return false;
}

static int try_function(Dwarf_Die *entry, void *context) {
    function_facts *function = context;
    function->entry = *entry;
    function->has_entry = dw.dwarf_haspc(entry, function->address) > 0;
    return function->has_entry ? DWARF_CB_ABORT : DWARF_CB_OK;
}

/* A mangled name has the classes and namespaces, which the plain one lacks. */
static pc_symbol describe(Dwarf_Die *entry, const char *linker_name) {
    Dwarf_Attribute attribute;
    const char *name =
        dw.dwarf_formstring(dw.dwarf_attr_integrate(entry, DW_AT_linkage_name, &attribute));
    if (linker_name && strncmp(linker_name, "_Z", 2) == 0)
        name = linker_name;
    else if (!name || strncmp(name, "_Z", 2) != 0)
        name = dw.dwarf_diename(entry);
    pc_symbol symbol = {.name = name ? name : linker_name, .file = dw.dwarf_decl_file(entry)};
    dw.dwarf_decl_line(entry, &symbol.line);
    return symbol;
}

/* Of the symbols that cover the address, the nearest; of its aliases, the most public. Or NULL. */
static const char *linker_name_at(const pc_symbols *symbols, GElf_Addr address) {
    const char *best = NULL;
    uint64_t least = UINT64_MAX;
    for (size_t i = 0; i < symbols->extents.len; i++) {
        const extent *code = &symbols->extents.items[i];
        if (address - code->start >= code->size)
            continue;
        GElf_Sym symbol;
        const char *name = dw.dwfl_module_getsym_info(symbols->module, code->index, &symbol,
                                                      &(GElf_Addr){0}, NULL, NULL, NULL);
        int binding = GELF_ST_BIND(symbol.st_info);
        uint64_t distance =
            3 * (address - code->start) + (binding != STB_GLOBAL) + (binding == STB_LOCAL);
        if (distance < least) {
            least = distance;
            best = name;
        }
    }
    return best;
}

static function_facts look_up(const pc_symbols *symbols, uint64_t offset) {
    function_facts function = {.address = address_of(symbols->elf, offset)};
    function.symbol.name = linker_name_at(symbols, function.address);
    Dwarf_Die unit;
    if (symbols->dwarf && find_unit(symbols->dwarf, function.address, &unit))
        dw.dwarf_getfuncs(&unit, try_function, &function, 0);
    if (function.has_entry)
        function.symbol = describe(&function.entry, function.symbol.name);
    return function;
}

/* Replaces `scope` with its child that holds the address. */
static bool descend(Dwarf_Die *scope, GElf_Addr address) {
    for (int end = dw.dwarf_child(scope, scope); !end; end = dw.dwarf_siblingof(scope, scope))
        if (dw.dwarf_haspc(scope, address) > 0)
            return true;
    return false;
}

/* 0 if the line is not in `file`, as when a function's body includes another file. */
static int line_at(Dwarf_Die *entry, GElf_Addr address, const char *file) {
    Dwarf_Die unit;
    if (!file || !dw.dwarf_diecu(entry, &unit, NULL, NULL))
        return 0;
    Dwarf_Line *row = dw.dwarf_getsrc_die(&unit, address);
    const char *source = row ? dw.dwarf_linesrc(row, NULL, NULL) : NULL;
    int line = 0;
    if (source && strcmp(pc_path_base(source), pc_path_base(file)) == 0)
        dw.dwarf_lineno(row, &line);
    return line;
}

static int call_line(Dwarf_Die *inlined) {
    Dwarf_Attribute attribute;
    Dwarf_Word line = 0;
    dw.dwarf_formudata(dw.dwarf_attr_integrate(inlined, DW_AT_call_line, &attribute), &line);
    return (int)line;
}

size_t pc_symbols_find(pc_symbols *symbols, uint64_t function, uint64_t offset,
                       pc_symbol found[PC_SYMBOLS_MAX]) {
    if (!PC_RESERVE(symbols->functions, symbols->offsets.len + 1))
        return 0;
    uint32_t id = PC_INTERN(symbols->offsets, &function);
    if (id == symbols->functions.len)
        symbols->functions.items[symbols->functions.len++] =
            has_spare_memory() ? look_up(symbols, function) : (function_facts){0};
    if (id == PC_NONE || !symbols->functions.items[id].symbol.name)
        return 0;
    function_facts facts = symbols->functions.items[id];
    size_t count = 0;
    found[count++] = facts.symbol;
    if (!facts.has_entry)
        return count;
    GElf_Addr address = facts.address + offset - function;
    Dwarf_Die outermost = facts.entry;
    while (count < PC_SYMBOLS_MAX && descend(&facts.entry, address)) {
        if (dw.dwarf_tag(&facts.entry) != DW_TAG_inlined_subroutine)
            continue;
        found[count] = describe(&facts.entry, NULL);
        if (!found[count].name)
            continue;
        found[count - 1].running_line = call_line(&facts.entry);
        count++;
    }
    found[count - 1].running_line = line_at(&outermost, address, found[count - 1].file);
    return count;
}
