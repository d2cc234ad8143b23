#include "writer/native/preload/symbolize.h"

#include "base/atomic_file.h"
#include "writer/native/cct.h"
#include "writer/native/preload/demangle.h"
#include "writer/native/preload/mappings.h"
#include "writer/native/python/functions.h"

#include <inttypes.h>
#include <sys/auxv.h>

static pc_bytes before(pc_bytes text, const char *mark) {
    const uint8_t *at = memmem(text.data, text.len, mark, strlen(mark));
    return at && at > text.data ? pc_bytes_slice(text, 0, (size_t)(at - text.data)) : text;
}

/* Those of "ns::f<int>(int, char) const" make a table unreadable. */
static pc_bytes without_parameters(pc_bytes name) {
    const uint8_t *last = memrchr(name.data, ')', name.len);
    size_t depth = 0;
    for (size_t at = last ? (size_t)(last - name.data) : 0; at > 0; at--)
        if ((depth += (name.data[at] == ')') - (name.data[at] == '(')) == 0)
            return pc_bytes_slice(name, 0, at);
    return name;
}

/* Only a template's name has one, as in "std::pair<int, int> ns::f<int>". */
static pc_bytes without_return_type(pc_bytes name) {
    pc_bytes head = before(name, "operator"); /* whose own name may have spaces and brackets */
    int depth = 0;
    size_t start = 0;
    if (!pc_bytes_ends(name, ">") || pc_bytes_starts(name, "operator"))
        return name;
    for (size_t at = 0; at < head.len; at++) {
        uint8_t letter = name.data[at];
        depth += (strchr("<({", letter) != NULL) - (strchr(">)}", letter) != NULL);
        if (letter == ' ' && depth == 0 &&
            !pc_bytes_starts(pc_bytes_slice(name, at, name.len), " const::"))
            start = at + 1;
    }
    return pc_bytes_slice(name, start, name.len);
}

/* Cython calls the entry of mpi4py.MPI.Comm.recv "__pyx_pw_6mpi4py_3MPI_4Comm_259recv". Each scope
 * follows its length, and the function follows a serial number. `rest` is what follows the prefix.
 */
static void add_cython_name(pc_buffer *out, pc_bytes rest) {
    for (;;) {
        size_t len = 0;
        for (; rest.len && pc_is_digit(*rest.data); rest = pc_bytes_slice(rest, 1, rest.len))
            len = PC_MIN(10 * len + (size_t)(*rest.data - '0'), rest.len);
        if (len + 1 >= rest.len || rest.data[len] != '_' || !pc_is_digit(rest.data[len + 1]))
            break;
        pc_buffer_add_bytes(out, pc_bytes_slice(rest, 0, len));
        pc_buffer_add_byte(out, '.');
        rest = pc_bytes_slice(rest, len + 1, rest.len);
    }
    pc_buffer_add_bytes(out, rest);
}

static void add_readable(pc_buffer *out, const char *symbol) {
    /* A symbol's version, and the pieces and copies that the optimiser makes of one function. */
    static const char *const endings[] = {"@",           ".cold",      ".part.", ".isra.",
                                          ".constprop.", ".lto_priv.", ".llvm."};
    pc_bytes name = pc_bytes_of(symbol);
    for (size_t i = 0; i < PC_COUNT(endings); i++)
        name = before(name, endings[i]);
    if (pc_bytes_starts(name, "__pyx_pw_")) {
        add_cython_name(out, pc_bytes_slice(name, strlen("__pyx_pw_"), name.len));
        return;
    }
    if (pc_bytes_starts(name, "PMPI_")) /* the program called it by its other name */
        name = pc_bytes_slice(name, 1, name.len);
    pc_bytes stem = before(name, "._omp_fn.");
    pc_buffer_add_bytes(out, stem);
    char *demangled = pc_bytes_starts(stem, "_Z") ? pc_demangle(pc_buffer_text(out)) : NULL;
    if (demangled) {
        out->len = 0;
        pc_buffer_add_bytes(out, without_return_type(without_parameters(
                                     before(pc_bytes_of(demangled), " [clone "))));
    }
    pc_buffer_add_bytes(out, pc_bytes_slice(name, stem.len, name.len));
    free(demangled);
}

/* Frees `name`. */
static uint32_t frame_of(pc_dictionary *dictionary, pc_buffer *name, const char *file, int line) {
    pc_frame frame = {
        .file = pc_dictionary_string(dictionary, pc_bytes_of(file)),
        .name = name->failure ? PC_NONE : pc_dictionary_string(dictionary, pc_buffer_bytes(name)),
        .line = line};
    pc_buffer_free(name);
    return pc_dictionary_frame(dictionary, frame);
}

/* Appends to the mapping's frames and lines, which have room. */
static void add_frames(pc_dictionary *dictionary, pc_code_mapping *mapping, uint64_t function,
                       uint64_t offset) {
    if (!mapping->was_opened && !mapping->is_deleted)
        mapping->symbols = pc_symbols_open(mapping->path);
    mapping->was_opened = true;
    pc_ids *frames = &mapping->frames;
    pc_ids *lines = &mapping->lines;
    pc_buffer name = {0};
    pc_symbol found[PC_SYMBOLS_MAX];
    size_t count =
        mapping->symbols ? pc_symbols_find(mapping->symbols, function, offset, found) : 0;
    if (!count) {
        pc_buffer_printf(&name, "%s+0x%" PRIx64, pc_path_base(mapping->path), function);
        frames->items[frames->len++] = frame_of(dictionary, &name, mapping->path, 0);
        lines->items[lines->len++] = 0;
    }
    for (size_t i = 0; i < count; i++) {
        add_readable(&name, found[i].name);
        frames->items[frames->len++] = frame_of(
            dictionary, &name, found[i].file ? found[i].file : mapping->path, found[i].line);
        /* A function's start stands for all of it. */
        lines->items[lines->len++] = offset == function ? 0 : (uint32_t)found[i].running_line;
    }
}

/* What the C library runs on the way to `main` or to a thread's function. */
static bool is_start_up(uint32_t node) {
    for (; pc_cct[node].kind == PC_CCT_CODE; node = pc_cct[node].key.parent) {
        const pc_cct_key *key = &pc_cct[node].key;
        const pc_code_mapping *mapping = pc_code_mapping_of(node);
        pc_bytes file = pc_bytes_of(mapping ? pc_path_base(mapping->path) : "");
        if (key->address - key->into_function != getauxval(AT_ENTRY) &&
            !pc_bytes_starts(file, "libc.so") && !pc_bytes_starts(file, "libc-2") &&
            !pc_bytes_starts(file, "libpthread"))
            return false;
    }
    return pc_cct[node].kind != PC_CCT_UNLOADED && pc_cct[node].kind != PC_CCT_PYTHON;
}

_Static_assert((int)PC_SYMBOLS_MAX <= (int)PC_NODE_FRAMES_MAX, "a node has room for its symbols");

/* So that a frame for which memory ran out is looked up again by the next dump. */
static void forget_frames(pc_code_mapping *mapping) {
    PC_KEYS_FREE(mapping->offsets);
    memset(&mapping->offsets, 0, sizeof mapping->offsets);
    mapping->ends.len = mapping->frames.len = mapping->lines.len = 0;
}

static bool find_in_file(pc_dictionary *dictionary, pc_code_mapping *mapping, const pc_cct_key *key,
                         pc_node_frames *found) {
    uint64_t offset = key->address - mapping->start + mapping->offset;
    pc_ids *ends = &mapping->ends;
    bool has_room = PC_RESERVE(*ends, ends->len + 1) &&
                    PC_RESERVE(mapping->frames, mapping->frames.len + PC_SYMBOLS_MAX) &&
                    PC_RESERVE(mapping->lines, mapping->lines.len + PC_SYMBOLS_MAX);
    uint32_t id = has_room ? PC_INTERN(mapping->offsets, &offset) : PC_NONE;
    if (id == PC_NONE)
        return false;
    if (id == ends->len) {
        add_frames(dictionary, mapping, offset - key->into_function, offset);
        ends->items[ends->len++] = (uint32_t)mapping->frames.len;
    }
    found->len = 0;
    for (uint32_t i = id ? ends->items[id - 1] : 0; i < ends->items[id]; i++) {
        if (mapping->frames.items[i] == PC_NONE) {
            forget_frames(mapping);
            return false;
        }
        found->frames[found->len] = mapping->frames.items[i];
        found->lines[found->len++] = mapping->lines.items[i];
    }
    return true;
}

static uint32_t python_frame(pc_dictionary *dictionary, const pc_cct_key *key) {
    pc_python_function function = pc_python_function_of(key->address >> 32);
    pc_frame frame = {.file = pc_dictionary_string(dictionary, function.file),
                      .name = pc_dictionary_string(dictionary, function.name),
                      .line = function.first_line};
    return pc_dictionary_frame(dictionary, frame);
}

bool pc_symbolize_frames(pc_dictionary *dictionary, uint32_t node, pc_node_frames *found) {
    const pc_cct_key *key = &pc_cct[node].key;
    pc_code_mapping *mapping = pc_code_mapping_of(node);
    if (mapping && mapping->path[0] == '/')
        return find_in_file(dictionary, mapping, key, found);
    found->len = 1;
    if (pc_cct[node].kind == PC_CCT_PYTHON) {
        found->frames[0] = python_frame(dictionary, key);
        found->lines[0] = key->into_function;
    } else {
        pc_buffer name = {0};
        pc_buffer_add_text(&name, mapping ? mapping->path : "[unknown]");
        found->frames[0] = frame_of(dictionary, &name, "", 0);
        found->lines[0] = 0;
    }
    return found->frames[0] != PC_NONE;
}

static uint32_t name_node(pc_dictionary *dictionary, uint32_t parent, uint32_t node,
                          bool has_samples, bool shows_running_lines) {
    if (!has_samples && pc_cct[node].kind == PC_CCT_CODE && is_start_up(node))
        return parent;
    pc_node_frames found;
    if (!pc_symbolize_frames(dictionary, node, &found))
        return PC_NONE;
    for (size_t i = 0; i < found.len; i++) {
        uint32_t id = found.frames[i];
        if (shows_running_lines && found.lines[i] && id != PC_NONE) {
            pc_frame frame = dictionary->frames.items[id];
            frame.line = found.lines[i];
            id = pc_dictionary_frame(dictionary, frame);
        }
        parent = pc_dictionary_node(dictionary, parent, id);
    }
    return parent;
}

uint32_t pc_symbolize(pc_dictionary *dictionary, uint32_t parent, uint32_t node, bool has_samples) {
    return name_node(dictionary, parent, node, has_samples, false);
}

uint32_t pc_symbolize_lines(pc_dictionary *dictionary, uint32_t parent, uint32_t node,
                            bool has_samples) {
    return name_node(dictionary, parent, node, has_samples, true);
}
