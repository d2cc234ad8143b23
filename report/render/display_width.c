#include "report/render/display_width.h"

#include "base/text.h"

/* The large blocks of combining marks, and of East Asian wide characters and emoji, in order. */
static const struct {
    uint32_t first, last;
    uint8_t width;
} blocks[] = {
    {0x0300, 0x036F, 0},   {0x0483, 0x0489, 0},   {0x0591, 0x05BD, 0},   {0x064B, 0x065F, 0},
    {0x1100, 0x115F, 2},   {0x1160, 0x11FF, 0},   {0x1AB0, 0x1AFF, 0},   {0x1DC0, 0x1DFF, 0},
    {0x200B, 0x200F, 0},   {0x2060, 0x2064, 0},   {0x20D0, 0x20FF, 0},   {0x2E80, 0x303E, 2},
    {0x3041, 0x3098, 2},   {0x3099, 0x309A, 0},   {0x309B, 0xA4CF, 2},   {0xAC00, 0xD7A3, 2},
    {0xF900, 0xFAFF, 2},   {0xFE00, 0xFE0F, 0},   {0xFE20, 0xFE2F, 0},   {0xFE30, 0xFE6F, 2},
    {0xFEFF, 0xFEFF, 0},   {0xFF01, 0xFF60, 2},   {0xFFE0, 0xFFE6, 2},   {0x1F300, 0x1F64F, 2},
    {0x1F680, 0x1F6FF, 2}, {0x1F900, 0x1FAFF, 2}, {0x20000, 0x3FFFD, 2}, {0xE0100, 0xE01EF, 0},
};

/* Takes one character off non-empty `text`, and gives its width. */
static size_t take(pc_bytes *text) {
    uint32_t code_point = text->data[0];
    size_t len = code_point < 0x80 ? 1 : pc_utf8_decode(*text, &code_point);
    *text = pc_bytes_slice(*text, PC_MAX(len, 1), text->len);
    for (size_t i = 0; i < PC_COUNT(blocks) && code_point >= blocks[i].first; i++)
        if (code_point <= blocks[i].last)
            return blocks[i].width;
    return 1;
}

size_t pc_width_of(pc_bytes text) {
    size_t width = 0;
    while (text.len)
        width += take(&text);
    return width;
}

pc_bytes pc_width_head(pc_bytes text, size_t width) {
    size_t len = 0;
    size_t used = 0;
    for (pc_bytes rest = text; rest.len && (used += take(&rest)) <= width;)
        len = text.len - rest.len;
    return pc_bytes_slice(text, 0, len);
}

pc_bytes pc_width_tail(pc_bytes text, size_t width) {
    size_t left = pc_width_of(text);
    if (left <= width)
        return text;
    while (left > width)
        left -= take(&text);
    for (pc_bytes rest = text; rest.len && !take(&rest);) /* marks go with their letter */
        text = rest;
    return text;
}
