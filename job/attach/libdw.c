/* libdw is loaded only when it is needed, so that no other command pays for it at its start. */
#include "base/atomic_file.h"
#include "job/attach/registers.h"
#include "job/attach/unwind.h"

#include <dlfcn.h>
#include <dwarf.h>
#include <elfutils/libdwfl.h>
#include <inttypes.h>
#include <stdio.h>
#include <unistd.h>

// clang-format off
#define FUNCTIONS(X) \
    X(dwfl_begin) X(dwfl_end) X(dwfl_linux_proc_report) X(dwfl_linux_proc_find_elf) \
    X(dwfl_report_end) X(dwfl_attach_state) X(dwfl_getthread_frames) X(dwfl_frame_pc) \
    X(dwfl_thread_state_registers) X(dwfl_thread_state_register_pc) X(dwfl_addrmodule) \
    X(dwfl_module_info) X(dwfl_module_addrinfo) X(dwfl_module_addrdie) X(dwfl_module_getsrc) \
    X(dwfl_module_eh_cfi) X(dwfl_lineinfo) X(dwarf_cfi_addrframe) X(dwarf_frame_cfa) \
    X(dwarf_getscopes) X(dwarf_getscopes_die) X(dwarf_tag) X(dwarf_attr) X(dwarf_attr_integrate) \
    X(dwarf_formstring) X(dwarf_formudata) X(dwarf_diename) X(dwarf_getsrcfiles) X(dwarf_filesrc)
// clang-format on

#define DECLARE(name) __typeof__(name) *name; // NOLINT(bugprone-macro-parentheses)
static struct { FUNCTIONS(DECLARE) } dw;
/* Either may be missing: the first before elfutils 0.188, the second without libstdc++. */
static int (*frame_register)(Dwfl_Frame *frame, unsigned number, Dwarf_Word *value);
static char *(*demangle)(const char *name, char *buffer, size_t *size, int *status);

enum { DEEPEST = 1024, LARGEST_FRAME = 256 << 10, WORD = sizeof(uint64_t) };

struct pc_unwinder {
    Dwfl *session;
    const pc_target_process *process;

    /* Of the walk at hand. */
    const pc_thread_state *state;
    uint64_t frame_pointer; /* a guess, or 0 */
    uint64_t highest_read;
    pc_activations *calls;
    bool lacks_memory;
};

bool pc_unwinder_prepare(pc_error *err) {
    void *library = dlopen("libdw.so.1", RTLD_NOW | RTLD_LOCAL);
    if (!library)
        library = dlopen(PC_LIBDW_FOLDER "/libdw.so.1", RTLD_NOW | RTLD_LOCAL);
    bool ok = library;
#define LOAD(name) ok = ok && (dw.name = dlsym(library, #name));
    FUNCTIONS(LOAD)
    if (!ok)
        return pc_fail(err, PC_ERR_UNSUPPORTED, "--attach needs libdw: %s", dlerror());
    frame_register = dlsym(library, "dwfl_frame_reg");
    void *runtime = dlopen("libstdc++.so.6", RTLD_LAZY | RTLD_LOCAL);
    demangle = runtime ? dlsym(runtime, "__cxa_demangle") : NULL;
    return true;
}

/* What libdw asks for */

static bool read_stack(const pc_thread_state *state, uint64_t address, uint64_t *word) {
    uint64_t offset = address - state->stack_start;
    if (state->stack.len < WORD || offset > state->stack.len - WORD)
        return false;
    memcpy(word, state->stack.data + offset, WORD);
    return true;
}

static bool read_memory(Dwfl *session, Dwarf_Addr address, Dwarf_Word *word, void *context) {
    (void)session;
    pc_unwinder *unwinder = context;
    if (read_stack(unwinder->state, address, word)) {
        unwinder->highest_read = PC_MAX(unwinder->highest_read, address);
        return true;
    }
    /* Frames beyond the copy, or beneath a signal's own stack, change only when calls return. */
    return pread(unwinder->process->memory, word, WORD, (off_t)address) == WORD;
}

static pid_t next_thread(Dwfl *session, void *context, void **thread_context) {
    (void)session;
    if (*thread_context)
        return 0;
    *thread_context = context;
    return (pid_t)((pc_unwinder *)context)->state->id;
}

static bool set_registers(Dwfl_Thread *thread, void *context) {
    const pc_unwinder *unwinder = context;
    const pc_thread_state *state = unwinder->state;
    dw.dwfl_thread_state_register_pc(thread, state->pc);
    if (state->has_registers)
        return dw.dwfl_thread_state_registers(thread, 0, PC_REGISTER_COUNT, state->registers);
    if (unwinder->frame_pointer)
        dw.dwfl_thread_state_registers(thread, PC_FRAME_POINTER, 1, &unwinder->frame_pointer);
    return dw.dwfl_thread_state_registers(thread, PC_STACK_POINTER, 1, &state->sp);
}

/* Separate debugging files take long to unpack, and the standard search may ask a server. */
static int find_no_debuginfo(Dwfl_Module *module, void **data, const char *name, Dwarf_Addr base,
                             const char *file, const char *link, GElf_Word checksum, char **found) {
    (void)module, (void)data, (void)name, (void)base;
    (void)file, (void)link, (void)checksum, (void)found;
    return -1;
}

pc_unwinder *pc_unwinder_create(const pc_target_process *process) {
    static const Dwfl_Thread_Callbacks threads = {.next_thread = next_thread,
                                                  .memory_read = read_memory,
                                                  .set_initial_registers = set_registers};
    static Dwfl_Callbacks files = {.find_debuginfo = find_no_debuginfo};
    files.find_elf = dw.dwfl_linux_proc_find_elf;
    pc_unwinder *unwinder = calloc(1, sizeof *unwinder);
    if (!unwinder)
        return NULL;
    pid_t pid = (pid_t)process->pid;
    unwinder->process = process;
    unwinder->session = dw.dwfl_begin(&files);
    if (unwinder->session && dw.dwfl_linux_proc_report(unwinder->session, pid) == 0 &&
        dw.dwfl_report_end(unwinder->session, NULL, NULL) == 0 &&
        dw.dwfl_attach_state(unwinder->session, NULL, pid, &threads, unwinder))
        return unwinder;
    pc_unwinder_destroy(unwinder);
    return NULL;
}

void pc_unwinder_destroy(pc_unwinder *unwinder) {
    if (unwinder)
        dw.dwfl_end(unwinder->session);
    free(unwinder);
}

/* Walking */

static int take_frame(Dwfl_Frame *frame, void *context) {
    pc_unwinder *unwinder = context;
    pc_activation call = {.sp = unwinder->highest_read}; /* its callee's return address is there */
    bool is_running;
    if (!dw.dwfl_frame_pc(frame, &call.pc, &is_running))
        return DWARF_CB_ABORT;
    call.pc -= !is_running;
    /* Without unwind tables, libdw follows what may or may not be a frame pointer. */
    if (unwinder->calls->len && !dw.dwfl_addrmodule(unwinder->session, call.pc))
        return DWARF_CB_ABORT;
    for (unsigned i = 0; frame_register && i < PC_FRAME_REGISTERS; i++)
        if (PC_PRESERVED_REGISTERS >> i & 1 && frame_register(frame, i, &call.registers[i]) == 0)
            call.known |= 1U << i;
    unwinder->lacks_memory |= !PC_PUSH(*unwinder->calls, call);
    return unwinder->lacks_memory || unwinder->calls->len == DEEPEST ? DWARF_CB_ABORT : DWARF_CB_OK;
}

static void walk(pc_unwinder *unwinder, uint64_t frame_pointer) {
    unwinder->frame_pointer = frame_pointer;
    unwinder->highest_read = unwinder->state->sp;
    unwinder->calls->len = 0;
    dw.dwfl_getthread_frames(unwinder->session, (pid_t)unwinder->state->id, take_frame, unwinder);
}

static bool needs_frame_pointer(const pc_unwinder *unwinder, uint64_t pc) {
    Dwfl_Module *module = dw.dwfl_addrmodule(unwinder->session, pc);
    Dwarf_Addr bias;
    Dwarf_CFI *table = module ? dw.dwfl_module_eh_cfi(module, &bias) : NULL;
    Dwarf_Frame *rules;
    if (!table || dw.dwarf_cfi_addrframe(table, pc - bias, &rules) != 0)
        return false;
    Dwarf_Op *steps;
    size_t count;
    bool needs = dw.dwarf_frame_cfa(rules, &steps, &count) == 0 && count == 1 &&
                 steps->atom == DW_OP_bregx && steps->number == PC_FRAME_POINTER;
    free(rules);
    return needs;
}

/* The address of the function's first instruction, or 0 if it has no symbol. */
static uint64_t function_at(const pc_unwinder *unwinder, uint64_t pc) {
    Dwfl_Module *module = dw.dwfl_addrmodule(unwinder->session, pc);
    GElf_Off offset;
    GElf_Sym symbol;
    if (!module || !dw.dwfl_module_addrinfo(module, pc, &offset, &symbol, NULL, NULL, NULL))
        return 0;
    return offset < symbol.st_size ? pc - offset : 0;
}

/* Whether an x86 call that returns to `address` names some other function than that of `pc`. */
static bool calls_another(const pc_unwinder *unwinder, uint64_t address, uint64_t pc) {
    enum { DIRECT_CALL = 0xE8 };
    uint8_t code[5];
    if (pread(unwinder->process->memory, code, sizeof code, (off_t)(address - sizeof code)) !=
            sizeof code ||
        code[0] != DIRECT_CALL)
        return false;
    uint64_t callee = function_at(unwinder, address + (uint64_t)(int32_t)pc_load_le32(code + 1));
    return callee && callee != function_at(unwinder, pc);
}

static bool is_code(const pc_unwinder *unwinder, uint64_t address) {
    Dwfl_Module *module = dw.dwfl_addrmodule(unwinder->session, address);
    Dwarf_Addr bias;
    Dwarf_CFI *table = module ? dw.dwfl_module_eh_cfi(module, &bias) : NULL;
    Dwarf_Frame *rules;
    if (!table || dw.dwarf_cfi_addrframe(table, address - 1 - bias, &rules) != 0)
        return false;
    free(rules);
    return true;
}

/* The kernel does not tell a blocked thread's frame pointer, which unoptimised code needs. It
 * points just beneath a return address, so each of those on the stack is tried. Returned calls
 * leave theirs behind too, hence the first pass takes none that is known to belong to another
 * function. */
static void guess_frame_pointer(pc_unwinder *unwinder) {
    size_t depth = unwinder->calls->len;
    const pc_activation last = unwinder->calls->items[depth - 1];
    for (int pass = 0; pass < 2; pass++) {
        uint64_t address;
        for (uint64_t at = last.sp & ~(uint64_t)(WORD - 1);
             at < last.sp + LARGEST_FRAME && read_stack(unwinder->state, at + WORD, &address);
             at += WORD) {
            if (!is_code(unwinder, address) || (!pass && calls_another(unwinder, address, last.pc)))
                continue;
            walk(unwinder, at);
            const pc_activations *calls = unwinder->calls;
            if (calls->len > depth + 1 &&
                !needs_frame_pointer(unwinder, calls->items[calls->len - 1].pc))
                return;
        }
    }
    walk(unwinder, 0);
}

/* Naming */

static const char *keep_name(const char *name, pc_arena *arena) {
    char *plain = demangle && strncmp(name, "_Z", 2) == 0 ? demangle(name, NULL, NULL, NULL) : NULL;
    pc_bytes rest = pc_bytes_of(plain ? plain : name);
    const char *kept = pc_arena_copy(arena, pc_bytes_split(&rest, '@'));
    free(plain);
    return kept;
}

static bool add_frame(pc_named_frames *frames, pc_named_frame frame, pc_arena *arena) {
    frame.name = keep_name(frame.name, arena);
    frame.file = pc_arena_copy(arena, pc_bytes_of(frame.file));
    return frame.name && frame.file && PC_PUSH(*frames, frame);
}

static const char *name_of(Dwarf_Die *entry) {
    Dwarf_Attribute attribute;
    const char *name =
        dw.dwarf_formstring(dw.dwarf_attr_integrate(entry, DW_AT_linkage_name, &attribute));
    return name && strncmp(name, "_Z", 2) == 0 ? name : dw.dwarf_diename(entry);
}

static void move_to_call_site(Dwarf_Die *unit, Dwarf_Die *inlined, pc_named_frame *frame) {
    Dwarf_Attribute attribute;
    Dwarf_Word number;
    Dwarf_Files *files;
    if (dw.dwarf_formudata(dw.dwarf_attr(inlined, DW_AT_call_line, &attribute), &number) == 0)
        frame->line = (int64_t)number;
    if (dw.dwarf_formudata(dw.dwarf_attr(inlined, DW_AT_call_file, &attribute), &number) != 0 ||
        dw.dwarf_getsrcfiles(unit, &files, NULL) != 0)
        return;
    const char *file = dw.dwarf_filesrc(files, number, NULL, NULL);
    frame->file = file ? file : frame->file;
}

/* Adds the inlined functions at `pc` from the inside out, and moves `frame` to their caller. */
static bool add_inlined(Dwfl_Module *module, uint64_t pc, pc_named_frame *frame,
                        pc_named_frames *frames, pc_arena *arena) {
    Dwarf_Addr bias;
    Dwarf_Die *unit = dw.dwfl_module_addrdie(module, pc, &bias);
    Dwarf_Die *innermost = NULL;
    Dwarf_Die *scopes = NULL;
    int count = unit && dw.dwarf_getscopes(unit, pc - bias, &innermost) > 0
                    ? dw.dwarf_getscopes_die(innermost, &scopes)
                    : 0;
    bool ok = true;
    for (int i = 0; ok && i < count; i++) {
        int tag = dw.dwarf_tag(&scopes[i]);
        pc_named_frame function = *frame;
        function.name = name_of(&scopes[i]);
        if (tag == DW_TAG_subprogram) {
            if (function.name && strncmp(frame->name, "_Z", 2) != 0)
                *frame = function;
            break;
        }
        if (tag == DW_TAG_inlined_subroutine && function.name) {
            ok = add_frame(frames, function, arena);
            move_to_call_site(unit, &scopes[i], frame);
        }
    }
    free(innermost);
    free(scopes);
    return ok;
}

static bool name_call(const pc_unwinder *unwinder, size_t index, pc_named_frames *frames,
                      pc_arena *arena) {
    uint64_t pc = unwinder->calls->items[index].pc;
    Dwfl_Module *module = dw.dwfl_addrmodule(unwinder->session, pc);
    if (!module)
        return PC_PUSH(*frames, (pc_named_frame){"", "[unknown]", 0, "", index});
    Dwarf_Addr start;
    const char *path = dw.dwfl_module_info(module, NULL, &start, NULL, NULL, NULL, NULL, NULL);
    const char *object = pc_arena_copy(arena, pc_bytes_of(*path == '[' ? "[vdso]" : path));
    if (!object)
        return false;
    GElf_Off offset;
    GElf_Sym symbol;
    const char *name = dw.dwfl_module_addrinfo(module, pc, &offset, &symbol, NULL, NULL, NULL);
    char nameless[NAME_MAX + 32];
    snprintf(nameless, sizeof nameless, "%s+0x%" PRIx64, pc_path_base(object), pc - start);
    pc_named_frame frame = {object, name && offset < symbol.st_size ? name : nameless, 0, object,
                            index};
    int line;
    const char *source =
        dw.dwfl_lineinfo(dw.dwfl_module_getsrc(module, pc), NULL, &line, NULL, NULL, NULL);
    if (source) {
        frame.file = source;
        frame.line = line;
    }
    return (!source || add_inlined(module, pc, &frame, frames, arena)) &&
           add_frame(frames, frame, arena);
}

bool pc_unwinder_walk(pc_unwinder *unwinder, const pc_thread_state *state, pc_activations *calls,
                      pc_named_frames *frames, pc_arena *arena) {
    unwinder->state = state;
    unwinder->calls = calls;
    walk(unwinder, 0);
    if (!state->has_registers && calls->len &&
        needs_frame_pointer(unwinder, calls->items[calls->len - 1].pc))
        guess_frame_pointer(unwinder);
    frames->len = 0;
    for (size_t i = 0; i < calls->len; i++)
        if (!name_call(unwinder, i, frames, arena))
            return false;
    for (size_t i = 0; i < frames->len / 2; i++) {
        pc_named_frame inner = frames->items[i];
        frames->items[i] = frames->items[frames->len - 1 - i];
        frames->items[frames->len - 1 - i] = inner;
    }
    return !unwinder->lacks_memory;
}
