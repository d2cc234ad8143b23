#include "merge/frame_name.h"

/* Takes `prefix` and `suffix` off `text` if it has both, and something between them. */
static bool unwrap(pc_bytes *text, const char *prefix, const char *suffix) {
    if (text->len <= strlen(prefix) + strlen(suffix) || !pc_bytes_starts(*text, prefix) ||
        !pc_bytes_ends(*text, suffix))
        return false;
    *text = pc_bytes_slice(*text, strlen(prefix), text->len - strlen(suffix));
    return true;
}

pc_builtin pc_builtin_parse(pc_bytes text) {
    pc_bytes rest = text;
    if (unwrap(&rest, "<method '", "' objects>")) {
        pc_bytes name = pc_bytes_split(&rest, '\'');
        if (unwrap(&rest, " of '", ""))
            return (pc_builtin){true, rest, name};
    } else if (unwrap(&rest, "<built-in method ", ">") ||
               unwrap(&rest, "<built-in function ", ">")) {
        const uint8_t *dot = memrchr(rest.data, '.', rest.len);
        size_t split = dot ? (size_t)(dot - rest.data) : 0;
        if (!pc_bytes_find(rest, " "))
            return (pc_builtin){true, pc_bytes_slice(rest, 0, split),
                                pc_bytes_slice(rest, split + (split > 0), rest.len)};
        pc_bytes name = pc_bytes_split(&rest, ' ');
        if (name.len && unwrap(&rest, "of ", " object")) {
            bool is_wrapper = pc_bytes_is(rest, "type") || pc_bytes_is(rest, "PyCapsule") ||
                              pc_bytes_starts(rest, "pybind11_builtins.");
            return (pc_builtin){true, pc_bytes_slice(rest, 0, is_wrapper ? 0 : rest.len), name};
        }
    }
    return (pc_builtin){false, pc_bytes_slice(text, 0, 0), text};
}

void pc_builtin_spell(pc_buffer *out, pc_bytes text) {
    pc_builtin builtin = pc_builtin_parse(text);
    if (pc_bytes_starts(builtin.owner, "mpi4py.MPI"))
        pc_bytes_split(&builtin.owner, '.'); /* everyone imports MPI from it */
    pc_buffer_add_bytes(out, builtin.owner);
    pc_buffer_add_text(out, builtin.owner.len ? "." : "");
    pc_buffer_add_bytes(out, builtin.name);
}

static pc_bytes before_any(pc_bytes text, const char *stops) {
    size_t len = 0;
    while (len < text.len && !(text.data[len] && strchr(stops, text.data[len])))
        len++;
    return pc_bytes_slice(text, 0, len);
}

static bool holds_packages(pc_bytes previous, pc_bytes directory) {
    return pc_bytes_is(directory, "site-packages") || pc_bytes_is(directory, "dist-packages") ||
           (pc_bytes_starts(previous, "lib") &&
            (pc_bytes_starts(directory, "python") || pc_bytes_starts(directory, "pypy")));
}

static pc_bytes module_of_path(pc_bytes rest) {
    pc_bytes package = {rest.data, 0};
    pc_bytes directory = package;
    pc_bytes part = package;
    while (rest.len) {
        bool is_package = holds_packages(directory, part);
        directory = part;
        part = pc_bytes_split(&rest, '/');
        if (is_package)
            package = before_any(part, ".");
    }
    if (package.len)
        return package;
    bool is_in_package = pc_bytes_is(part, "__init__.py") || pc_bytes_ends(part, ".go");
    return is_in_package && directory.len ? directory : part;
}

/* "libc`read", "std::sort", "runtime.main" and the marks that perf's stack collapsers add. */
static pc_bytes module_of_name(pc_bytes name) {
    if (pc_bytes_ends(name, "_[k]"))
        return pc_bytes_of("kernel");
    pc_bytes prefix = before_any(name, "`:.(<[ ");
    bool is_qualified = prefix.len < name.len && before_any(name, "`:.").len == prefix.len;
    return pc_bytes_slice(name, 0, is_qualified ? prefix.len : 0);
}

pc_bytes pc_frame_module(const pc_dictionary *dictionary, uint32_t frame) {
    static const char frozen[] = "<frozen ";
    pc_bytes file = pc_frame_file(dictionary, frame);
    if (pc_bytes_starts(file, frozen))
        return before_any(pc_bytes_slice(file, strlen(frozen), file.len), ".>");
    if (!pc_bytes_is(file, "~") && !pc_bytes_is(file, "<built-in>"))
        return file.len ? module_of_path(file) : module_of_name(pc_frame_name(dictionary, frame));
    pc_builtin builtin = pc_builtin_parse(pc_frame_name(dictionary, frame));
    pc_bytes qualified = builtin.owner.len ? builtin.owner : builtin.name;
    pc_bytes package = before_any(qualified, ".");
    bool is_named = package.len < qualified.len && !pc_bytes_is(package, "builtins");
    return is_named && builtin.is_builtin ? package : pc_bytes_of("built-in");
}

bool pc_frame_matches(pc_regex *regex, const pc_dictionary *dictionary, uint32_t frame,
                      pc_buffer *scratch) {
    pc_bytes name = pc_frame_name(dictionary, frame);
    pc_bytes file = pc_frame_file(dictionary, frame);
    if (pc_regex_search(regex, name) || (file.len && pc_regex_search(regex, file)))
        return true;
    if (!pc_builtin_parse(name).is_builtin)
        return false;
    scratch->len = 0;
    pc_builtin_spell(scratch, name);
    return pc_regex_search(regex, pc_buffer_bytes(scratch));
}
