#include "writer/native/python/interpreter.h"

#include "writer/native/unwind/exports.h"
#include "writer/native/unwind/modules.h"

#include <stdatomic.h>
#include <unistd.h>

/* These versions do not describe themselves. The offsets are those of any 64-bit build. */
// clang-format off
#define OBJECTS(text_header, wide_header) \
    .object_type = 8, .bytes_size = 16, .bytes_data = 32, .text_length = 16, .text_state = 32, \
    .text_ascii_data = (text_header), .text_other_data = (wide_header), .text_kind_shift = 2
#define HEAP_FRAMES(instruction) \
    .runtime_interpreters = 32, .interpreter_threads = 8, \
    .thread_next = 8, .thread_id = 176, .thread_frame = 24, \
    .frame_previous = 24, .frame_code = 32, .frame_instruction = (instruction), \
    .code_file = 104, .code_name = 112, .code_first_line = 40, .code_lines = 120
static const pc_python_layout fixed_layouts[] = {
    /* 3.9 */  {HEAP_FRAMES(104), OBJECTS(48, 72)},
    /* 3.10 */ {HEAP_FRAMES(96), OBJECTS(48, 72)},
    /* 3.11 */ {.runtime_interpreters = 40, .interpreter_threads = 16,
                .thread_next = 8, .thread_id = 152, .thread_frame = 56, .cframe_frame = 8,
                .frame_previous = 48, .frame_code = 32, .frame_instruction = 56, .frame_owner = 68,
                .code_file = 112, .code_name = 120, .code_first_line = 72, .code_lines = 136,
                .code_instructions = 184, OBJECTS(48, 72)},
    /* 3.12 */ {.runtime_interpreters = 40, .interpreter_threads = 72,
                .thread_next = 8, .thread_id = 136, .thread_frame = 56, .cframe_frame = 0,
                .frame_previous = 8, .frame_code = 0, .frame_instruction = 56, .frame_owner = 70,
                .code_file = 112, .code_name = 120, .code_first_line = 68, .code_lines = 136,
                .code_instructions = 192, OBJECTS(40, 56)},
};
// clang-format on

/* Later versions begin their runtime with _Py_DebugOffsets, a table of 64-bit numbers that has a
 * section for each structure. These are the places in it. */
typedef struct {
    uint8_t thread, thread_id, frame, code, object, bytes, text;
} sections;

static const sections described_layouts[] = {
    /* 3.13 */ {19, 24, 28, 34, 44, 64, 67},
    /* 3.14 */ {22, 27, 31, 39, 50, 74, 77},
    /* 3.15 */ {22, 30, 39, 47, 58, 86, 89},
};

enum { FIRST_DESCRIBED = PC_PYTHON_OLDEST + PC_COUNT(fixed_layouts) };
_Static_assert(FIRST_DESCRIBED + PC_COUNT(described_layouts) == PC_PYTHON_NEWEST + 1, "a row each");

static bool read_layout(pc_memory *memory, pc_python *python) {
    enum { FREE_THREADED = 2, RUNTIME = 3, INTERPRETER = 6, WORDS = 96, UTF8_FIELDS = 16 };
    uint64_t table[WORDS];
    if (!pc_memory_read(memory, python->runtime, table, sizeof table) ||
        memcmp(table, "xdebugpy", sizeof *table) != 0)
        return false;
    sections in = described_layouts[python->minor - FIRST_DESCRIBED];
    bool has_copies = table[FREE_THREADED] && python->minor >= 14;
    python->at = (pc_python_layout){.runtime_interpreters = table[RUNTIME + 2],
                                    .interpreter_next = table[INTERPRETER + 2],
                                    .interpreter_threads = table[INTERPRETER + 3],
                                    .thread_next = table[in.thread + 2],
                                    .thread_id = table[in.thread_id],
                                    .thread_frame = table[in.thread + 4],
                                    .frame_previous = table[in.frame + 1],
                                    .frame_code = table[in.frame + 2],
                                    .frame_instruction = table[in.frame + 3],
                                    .frame_owner = table[in.frame + 5],
                                    .frame_copy = has_copies ? table[in.frame + 7] : 0,
                                    .code_file = table[in.code + 1],
                                    .code_name = table[in.code + 2],
                                    .code_lines = table[in.code + 4],
                                    .code_first_line = table[in.code + 5],
                                    .code_instructions = table[in.code + 9],
                                    .code_copies = has_copies ? table[in.code + 10] : 0,
                                    .object_type = table[in.object + 1],
                                    .bytes_size = table[in.bytes + 1],
                                    .bytes_data = table[in.bytes + 2],
                                    .text_state = table[in.text + 1],
                                    .text_length = table[in.text + 2],
                                    .text_ascii_data = table[in.text + 3],
                                    .text_other_data = table[in.text + 3] + UTF8_FIELDS,
                                    .text_kind_shift = has_copies ? 8 : 2};
    const pc_python_layout *at = &python->at;
    /* A section starts with its structure's size, which shows whether it is where it should be. */
    if (table[in.code] != at->code_instructions + 8 || table[in.object] != at->object_type + 8 ||
        table[in.bytes] != at->bytes_data + 8)
        return false;
    uint32_t frame_fields = PC_MAX(PC_MAX(at->frame_previous, at->frame_code),
                                   PC_MAX(at->frame_instruction, at->frame_copy));
    uint32_t code_fields = PC_MAX(PC_MAX(PC_MAX(at->code_file, at->code_name), at->code_lines),
                                  PC_MAX(at->code_first_line, at->code_copies));
    return frame_fields < at->frame_owner && at->frame_owner + 8 <= PC_PYTHON_FRAME_SIZE &&
           PC_MAX(code_fields, at->object_type) + 8 <= at->code_instructions &&
           at->code_instructions <= PC_PYTHON_CODE_SIZE;
}

/* The 11 of 3.11, or 0. The structures may still change in an alpha or a beta. */
static int minor_version(pc_memory *memory) {
    enum { RELEASE_CANDIDATE = 0xC };
    uintptr_t version = pc_memory_word(memory, pc_export_find(memory, "Py_Version"));
    if (version)
        return version >> 24 == 3 && (version >> 4 & 0xF) >= RELEASE_CANDIDATE
                   ? (int)(version >> 16 & 0xFF)
                   : 0;
    if (pc_export_find(memory, "Py_NewRef"))
        return 10;
    return pc_export_find(memory, "PyFrame_GetBack") ? 9 : 0;
}

static bool is_program_python(void) {
    char path[1024] = {0};
    if (readlink("/proc/thread-self/exe", path, sizeof path - 1) < 0)
        return true;
    const char *name = strrchr(path, '/');
    const char *rest = name ? strstr(name, "python") : NULL;
    return rest && (rest == name + 1 || pc_is_digit(rest[strlen("python")]));
}

static bool describe(pc_memory *memory, pc_python *python) {
    python->minor = minor_version(memory);
    python->runtime = pc_export_find(memory, "_PyRuntime");
    python->code_type = pc_export_find(memory, "PyCode_Type");
    // NOLINTBEGIN(performance-no-int-to-ptr)
    python->thread_state = (void *(*)(void))pc_export_find(memory, "PyGILState_GetThisThreadState");
    python->is_initialized = (int (*)(void))pc_export_find(memory, "Py_IsInitialized");
    // NOLINTEND(performance-no-int-to-ptr)
    const pc_module *module = pc_module_at(python->evaluate);
    if (python->minor < PC_PYTHON_OLDEST || python->minor > PC_PYTHON_NEWEST || !module ||
        !python->runtime || !python->code_type || !python->thread_state || !python->is_initialized)
        return false;
    if (module != pc_module_numbered(0) || is_program_python()) {
        python->start = module->start;
        python->end = module->end;
    }
    if (python->minor >= FIRST_DESCRIBED)
        return read_layout(memory, python);
    python->at = fixed_layouts[python->minor - PC_PYTHON_OLDEST];
    return true;
}

static _Atomic(const pc_python *) found;
static _Atomic uint64_t searched; /* the state of the modules at the last search */

/* Other threads may still be reading an earlier description, so none is overwritten. */
static const pc_python *publish(pc_memory *memory, uintptr_t evaluate) {
    static pc_python descriptions[256];
    static atomic_uint count;
    pc_python python = {.evaluate = evaluate};
    if (!evaluate || count >= PC_COUNT(descriptions) || !describe(memory, &python))
        return NULL;
    unsigned place = count++;
    if (place >= PC_COUNT(descriptions))
        return NULL;
    descriptions[place] = python;
    return &descriptions[place];
}

const pc_python *pc_python_find(pc_memory *memory) {
    const pc_python *known = found;
    uint64_t state = pc_modules_state();
    if (state == searched || (known && state >> 32 == searched >> 32))
        return known;
    pc_modules_update(memory);
    state = pc_modules_state();
    uintptr_t evaluate = pc_export_find(memory, "_PyEval_EvalFrameDefault");
    if (!known || known->evaluate != evaluate)
        known = publish(memory, evaluate);
    if (pc_modules_state() >> 32 != state >> 32)
        return found; /* the table was emptied meanwhile */
    found = known;
    searched = state;
    return known;
}

const pc_python *pc_python_last_found(bool *is_stale) {
    const pc_python *known = found;
    *is_stale = known && pc_modules_generation() != searched >> 32;
    return known;
}
