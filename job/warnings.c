#include "job/warnings.h"

#include "base/intern.h"
#include "base/log.h"

void pc_warnings_free(pc_warnings *warnings) {
    pc_buffer_free(&warnings->lines);
    *warnings = (pc_warnings){0};
}

void pc_warn(pc_warnings *warnings, pc_warning_level level, const char *format, ...) {
    pc_buffer *lines = &warnings->lines;
    size_t start = lines->len;
    va_list args;
    va_start(args, format);
    pc_buffer_add_byte(lines, level);
    pc_buffer_vprintf(lines, format, args);
    pc_buffer_add_byte(lines, 0);
    va_end(args);
    if (lines->failure)
        lines->len = start;
    warnings->has_loss |= level == PC_LOSS;
}

void pc_warn_of_ranks(pc_warnings *warnings, pc_warning_level level, const char *before,
                      const pc_rankset *ranks, const char *after) {
    if (!ranks->len)
        return;
    pc_buffer text = {0};
    pc_rankset_describe(ranks, &text);
    pc_warn(warnings, level, "%s%s%s", before, pc_message_part(&text), after);
    pc_buffer_free(&text);
}

void pc_warnings_add_all(pc_warnings *warnings, const pc_warnings *more) {
    pc_buffer_add_bytes(&warnings->lines, pc_buffer_bytes(&more->lines));
    if (more->lines.failure)
        warnings->lines.failure = more->lines.failure;
    warnings->has_loss |= more->has_loss;
}

void pc_warnings_print(pc_warnings *warnings, bool quiet) {
    pc_strings printed = {0};
    for (pc_bytes rest = pc_buffer_bytes(&warnings->lines); rest.len;) {
        pc_bytes line = pc_bytes_split(&rest, 0);
        size_t known = printed.len;
        if (!line.len || pc_strings_intern(&printed, line) < known)
            continue;
        pc_warning_level level = line.data[0];
        pc_bytes text = pc_bytes_slice(line, 1, line.len);
        if (level <= PC_WARNING)
            pc_log_warning("%.*s", PC_BYTES_ARGS(text));
        else if (level <= PC_URGENT_NOTE)
            pc_log_note(quiet && level == PC_NOTE, "%.*s", PC_BYTES_ARGS(text));
        else
            pc_log_info(quiet && level == PC_SUMMARY, "%.*s", PC_BYTES_ARGS(text));
    }
    if (warnings->lines.failure)
        pc_log_warning("some messages are missing: out of memory");
    pc_strings_free(&printed);
    pc_buffer_free(&warnings->lines);
}
