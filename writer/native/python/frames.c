#include "writer/native/python/frames.h"

#include "writer/native/counters.h"
#include "writer/native/python/functions.h"
#include "writer/native/python/objects.h"
#include "writer/native/unwind/modules.h"

#include <errno.h>

enum { LINKS_MAX = 2 * PC_PYTHON_DEPTH, THREADS_MAX = 1 << 14 };

static pthread_t main_thread;

/* Finding a thread's state takes a read for each thread, so the last one is tried first. */
static PC_THREAD_LOCAL uintptr_t last_thread_state;

void pc_python_stack_prepare(void) {
    main_thread = pthread_self();
}

static uint64_t mix(uint64_t hash, uint64_t word) {
    hash = (hash ^ word) * 0x9E3779B97F4A7C15U;
    return hash ^ hash >> 32;
}

/* The chain of frames */

typedef struct {
    pc_python_frame frame;
    uintptr_t previous;
    bool is_entry;  /* it is the first that a call from C runs */
    bool is_marker; /* it runs no function, but lies on the C stack and marks such a call */
} link;

static size_t frame_size(const pc_python *python) {
    return python->minor < 11 ? python->at.frame_instruction + sizeof(int32_t)
                              : python->at.frame_owner + 1;
}

static link decode(const pc_python *python, const uint8_t *fields) {
    enum { OWNED_BY_C = 3, REFERENCE_TAGS = 3 };
    const pc_python_layout *at = &python->at;
    link found = {.frame.code = pc_load_le64(fields + at->frame_code) & ~(uintptr_t)REFERENCE_TAGS,
                  .previous = pc_load_le64(fields + at->frame_previous)};
    if (python->minor < 11) {
        found.frame.instruction = (int32_t)pc_load_le32(fields + at->frame_instruction);
        found.is_entry = true;
        return found;
    }
    found.frame.instruction = (int64_t)pc_load_le64(fields + at->frame_instruction);
    found.frame.copy = at->frame_copy ? (int32_t)pc_load_le32(fields + at->frame_copy) : 0;
    found.is_entry = python->minor == 11 && fields[at->frame_owner];
    found.is_marker = python->minor > 11 && fields[at->frame_owner] >= OWNED_BY_C;
    return found;
}

static bool has_cframes(const pc_python *python) {
    return python->minor == 11 || python->minor == 12;
}

static bool read_chain(pc_python_stack *stack, const pc_python *python, pc_memory *memory,
                       uintptr_t thread_state) {
    uintptr_t address = pc_memory_word(memory, thread_state + python->at.thread_frame);
    if (has_cframes(python))
        address = pc_memory_word(memory, address + python->at.cframe_frame);
    uint32_t anchored = 0;
    uintptr_t entries = 0;
    stack->len = 0;
    for (int i = 0; address && i < LINKS_MAX && stack->len < PC_PYTHON_DEPTH; i++) {
        uint8_t fields[PC_PYTHON_FRAME_SIZE];
        if (!pc_memory_read(memory, address, fields, frame_size(python)))
            return false;
        link next = decode(python, fields);
        next.frame.anchor = python->minor > 11 ? UINTPTR_MAX : entries;
        if (!next.is_marker)
            stack->frames[stack->len++] = next.frame;
        for (; next.is_marker && anchored < stack->len; anchored++)
            stack->frames[anchored].anchor = address;
        if (next.is_entry) {
            anchored = stack->len;
            entries++;
        }
        address = next.previous;
    }
    stack->is_cut = address != 0;
    return stack->is_cut || anchored == stack->len;
}

static bool belongs_to(const pc_python *python, pc_memory *memory, uintptr_t thread_state,
                       pthread_t thread) {
    return pc_memory_word(memory, thread_state + python->at.thread_id) == (uintptr_t)thread;
}

/* A thread has a state in each interpreter that it has entered. Until a new thread has started, its
 * state has its parent's id and no frames. */
static bool find_chain(pc_python_stack *stack, const pc_python *python, pc_memory *memory,
                       pthread_t thread) {
    const pc_python_layout *at = &python->at;
    if (belongs_to(python, memory, last_thread_state, thread) &&
        read_chain(stack, python, memory, last_thread_state) && stack->len)
        return true;
    stack->len = 0;
    stack->is_cut = false;
    int left = THREADS_MAX;
    uintptr_t interpreter = pc_memory_word(memory, python->runtime + at->runtime_interpreters);
    while (interpreter && left-- > 0) {
        uintptr_t state = pc_memory_word(memory, interpreter + at->interpreter_threads);
        for (; state && left-- > 0; state = pc_memory_word(memory, state + at->thread_next)) {
            if (!belongs_to(python, memory, state, thread))
                continue;
            if (!read_chain(stack, python, memory, state))
                return false;
            last_thread_state = state;
            if (stack->len)
                return true;
        }
        interpreter = pc_memory_word(memory, interpreter + at->interpreter_next);
    }
    return true;
}

/* Names and lines */

/* An entry has the rest of its key's hash, a function and a line, so that one load reads it. */
enum { PLACES = 1 << 14, LINE_BITS = 20, PLACE_BITS = LINE_BITS + PC_PYTHON_FUNCTION_BITS };
static _Atomic uint64_t places[PLACES];

static size_t code_size(const pc_python *python) {
    return python->minor < 11 ? python->at.code_lines + sizeof(uintptr_t)
                              : python->at.code_instructions;
}

/* In bytes. It is negative before the first instruction. */
static int64_t offset_of(const pc_python *python, pc_memory *memory, const pc_python_frame *frame,
                         const uint8_t *code) {
    if (python->minor < 11)
        return frame->instruction * (python->minor == 10 ? 2 : 1);
    uintptr_t first = frame->code + python->at.code_instructions;
    if (frame->copy) {
        uintptr_t copies = pc_load_le64(code + python->at.code_copies) + sizeof(size_t);
        first = pc_memory_word(memory, copies + (uintptr_t)frame->copy * sizeof first);
    }
    return (int64_t)((uintptr_t)frame->instruction - first);
}

static bool look_up(pc_python_stack *stack, const pc_python *python, pc_memory *memory,
                    pc_python_frame *frame, const uint8_t *code) {
    const pc_python_layout *at = &python->at;
    pc_python_function function = {.first_line = (int)pc_load_le32(code + at->code_first_line)};
    if (!pc_python_text(python, memory, pc_load_le64(code + at->code_name), stack->name,
                        sizeof stack->name, &function.name) ||
        !pc_python_text(python, memory, pc_load_le64(code + at->code_file), stack->file,
                        sizeof stack->file, &function.file))
        return false;
    int line = pc_python_line(python, memory, pc_load_le64(code + at->code_lines),
                              function.first_line, offset_of(python, memory, frame, code));
    frame->function = pc_python_function_id(function);
    frame->line = line > 0 && line < 1 << LINE_BITS ? (uint32_t)line : 0;
    return true;
}

/* A new code object often gets the address of one that was freed, so the key has more than that. */
static bool name_frame(pc_python_stack *stack, const pc_python *python, pc_memory *memory,
                       pc_python_frame *frame) {
    uint32_t index = frame->code_index;
    const pc_python_layout *at = &python->at;
    const uint8_t *code = stack->codes + index * code_size(python);
    uint64_t key = mix(mix(0, frame->code), (uint64_t)frame->instruction);
    key = mix(key, pc_load_le32(code + at->code_first_line));
    key = mix(key, pc_load_le64(code + at->code_file));
    key = mix(key, pc_load_le64(code + at->code_lines));
    for (size_t i = 0; i < PC_COUNT(stack->texts[index]); i++)
        key = mix(key, stack->texts[index][i]);
    uint64_t tag = key >> PLACE_BITS | 1;
    uint64_t known = places[key % PLACES];
    if (known >> PLACE_BITS == tag) {
        frame->function = known >> LINE_BITS & ((1U << PC_PYTHON_FUNCTION_BITS) - 1);
        frame->line = known & ((1U << LINE_BITS) - 1);
        return true;
    }
    if (!look_up(stack, python, memory, frame, code))
        return false;
    places[key % PLACES] = tag << PLACE_BITS | (uint64_t)frame->function << LINE_BITS | frame->line;
    return true;
}

/* Two system calls fetch the heads of all code objects, and of their names and files. */
static bool fetch_codes(pc_python_stack *stack, const pc_python *python, pc_python_frame *frames,
                        uint32_t frame_count) {
    const pc_python_layout *at = &python->at;
    uint32_t count = 0;
    for (uint32_t i = 0; i < frame_count; i++) {
        uint32_t index = 0;
        while (index < count && (uintptr_t)stack->ranges[index].iov_base != frames[i].code)
            index++;
        if (index == count)
            stack->ranges[count++] = pc_memory_range(frames[i].code, code_size(python));
        frames[i].code_index = index;
    }
    if (!pc_memory_gather(stack->codes, stack->ranges, count))
        return false;
    for (uint32_t i = 0; i < count; i++) {
        const uint8_t *code = stack->codes + i * code_size(python);
        if (pc_load_le64(code + at->object_type) != python->code_type)
            return false;
        size_t size = sizeof stack->texts[i] / 2;
        uintptr_t name = pc_load_le64(code + at->code_name);
        uintptr_t file = pc_load_le64(code + at->code_file);
        stack->ranges[2 * i] = pc_memory_range(name + at->text_length, size);
        stack->ranges[2 * i + 1] = pc_memory_range(file + at->text_length, size);
    }
    return pc_memory_gather(stack->texts, stack->ranges, 2 * count);
}

/* Since 3.13 a frame of the interpreter's own stands before __init__, and has that as its file. */
static bool is_shim(const pc_python_stack *stack, uint32_t index) {
    return stack->ranges[2 * index].iov_base == stack->ranges[2 * index + 1].iov_base;
}

bool pc_python_stack_read(pc_python_stack *stack, const pc_python *python, pc_memory *memory,
                          pthread_t thread) {
    if (!find_chain(stack, python, memory, thread))
        return false;
    uint32_t kept = 0;
    for (uint32_t i = 0; i < stack->len; i++) {
        pc_python_frame *frame = &stack->frames[i];
        bool starts_batch = i % PC_PYTHON_BATCH == 0;
        if (starts_batch &&
            !fetch_codes(stack, python, frame, PC_MIN(stack->len - i, PC_PYTHON_BATCH)))
            return false;
        if (python->minor >= 13 && is_shim(stack, frame->code_index))
            continue;
        if (!name_frame(stack, python, memory, frame))
            return false;
        stack->frames[kept++] = *frame;
    }
    stack->len = kept;
    return true;
}

/* The hash */

/* Between its own instructions a thread's frames are whole. But at the end of the program the main
 * thread frees those of the others, so only it may read them directly. `room` has `size` bytes. */
static const uint8_t *view(uintptr_t address, void *room, size_t size, bool is_main) {
    struct iovec range = pc_memory_range(address, size);
    if (is_main || !address)
        return range.iov_base;
    int saved = errno;
    bool ok = pc_memory_gather(room, &range, 1);
    errno = saved;
    return ok ? room : NULL;
}

static uintptr_t view_word(uintptr_t address, bool is_main) {
    uintptr_t room;
    const uint8_t *word = view(address, &room, sizeof room, is_main);
    return word ? pc_load_le64(word) : 0;
}

uint64_t pc_python_stack_hash(void) {
    bool is_stale;
    const pc_python *python = pc_python_last_found(&is_stale);
    if (!python)
        return 0;
    if (is_stale) /* a new number, so that the caller walks the stack and looks for Python again */
        return mix(1, pc_modules_generation());
    uintptr_t thread_state = python->is_initialized() ? (uintptr_t)python->thread_state() : 0;
    bool is_main = pthread_equal(pthread_self(), main_thread);
    uintptr_t address =
        thread_state ? view_word(thread_state + python->at.thread_frame, is_main) : 0;
    if (address && has_cframes(python))
        address = view_word(address + python->at.cframe_frame, is_main);
    uint64_t hash = 1;
    for (int i = 0; i < LINKS_MAX; i++) {
        uint8_t room[PC_PYTHON_FRAME_SIZE];
        const uint8_t *fields = view(address, room, frame_size(python), is_main);
        if (!fields)
            break;
        link next = decode(python, fields);
        if (!next.is_marker)
            hash = mix(mix(hash, next.frame.code), (uint64_t)next.frame.instruction);
        address = next.previous;
    }
    return hash;
}
