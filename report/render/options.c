#include "report/render/options.h"

#include "base/text.h"
#include "report/render/display_width.h"

void pc_tint_begin(pc_buffer *out, const pc_render_options *view, pc_tint tint) {
    static const int codes[] = {[PC_BOLD] = 1,    [PC_DIM] = 2,    [PC_RED] = 31,
                                [PC_YELLOW] = 33, [PC_GREEN] = 32, [PC_CYAN] = 36};
    if (view->colour && tint != PC_PLAIN)
        pc_buffer_printf(out, "\033[%dm", codes[tint]);
}

void pc_tint_end(pc_buffer *out, const pc_render_options *view, pc_tint tint) {
    if (view->colour && tint != PC_PLAIN)
        pc_buffer_add_text(out, "\033[0m");
}

/* Takes off `rest` as many whole words as fit, or part of a word that is longer than a line. */
static pc_bytes take_line(pc_bytes *rest, size_t width) {
    pc_bytes line = width ? pc_width_head(*rest, PC_MAX(width, 2)) : *rest;
    const uint8_t *space = line.len < rest->len ? memrchr(line.data, ' ', line.len + 1) : NULL;
    if (space)
        line.len = (size_t)(space - line.data);
    *rest = pc_bytes_slice(*rest, line.len + (space != NULL), rest->len);
    return line;
}

void pc_render_paragraph(pc_buffer *out, const pc_render_options *view, pc_tint tint,
                         const char *format, ...) {
    pc_buffer text = {0};
    va_list args;
    va_start(args, format);
    pc_text_vprintf_printable(&text, format, args);
    va_end(args);
    for (pc_bytes rest = pc_buffer_bytes(&text); rest.len;) {
        pc_tint_begin(out, view, tint);
        pc_buffer_add_bytes(out, take_line(&rest, view->width));
        pc_tint_end(out, view, tint);
        pc_buffer_add_byte(out, '\n');
    }
    pc_scratch_free(&text, out);
}

void pc_scratch_free(pc_buffer *scratch, pc_buffer *out) {
    if (!out->failure)
        out->failure = scratch->failure;
    pc_buffer_free(scratch);
}

void pc_render_bar(pc_buffer *out, const pc_render_options *view, size_t level) {
    static const char *const blocks[PC_BAR_LEVELS] = {"▁", "▂", "▃", "▄", "▅", "▆", "▇", "█"};
    static const char *const marks[PC_BAR_LEVELS] = {"_", ".", ":", "-", "=", "+", "*", "#"};
    pc_buffer_add_text(out, (view->ascii ? marks : blocks)[PC_MIN(level, PC_BAR_LEVELS - 1)]);
}
