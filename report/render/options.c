#include "report/render/options.h"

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
