#include "daemon/http/protocol.h"

#include "base/text.h"

bool pc_check_path_name(const char *what, pc_bytes name, pc_error *err) {
    pc_buffer shown = {0};
    pc_text_add_printable(&shown, name);
    bool is_good = name.len && name.len < PC_NAME_SIZE && !pc_bytes_find(name, "/") &&
                   !pc_bytes_is(name, ".") && !pc_bytes_is(name, "..") &&
                   pc_bytes_equal(pc_buffer_bytes(&shown), name);
    bool has_memory = pc_buffer_finish(&shown, err);
    pc_buffer_free(&shown);
    if (!has_memory)
        return false;
    return is_good || pc_fail(err, PC_ERR_USAGE,
                              "a %s's name is 1 to %d bytes of printable UTF-8, with no slash",
                              what, PC_NAME_SIZE - 1);
}
