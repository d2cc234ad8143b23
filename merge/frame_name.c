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
