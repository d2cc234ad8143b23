#include "writer/native/python/objects.h"

/* Gives the length. Python holds the bytes of a path that are no UTF-8 as lone surrogates. */
static size_t encode(uint32_t letter, uint8_t out[4]) {
    static const uint8_t marks[] = {0, 0xC0, 0xE0, 0xF0};
    if (letter >= 0xDC80 && letter <= 0xDCFF) {
        out[0] = (uint8_t)letter;
        return 1;
    }
    if ((letter >= 0xD800 && letter <= 0xDFFF) || letter > 0x10FFFF)
        letter = 0xFFFD;
    size_t extra = (letter >= 0x80) + (letter >= 0x800) + (letter >= 0x10000);
    for (size_t i = extra; i > 0; i--, letter >>= 6)
        out[i] = 0x80 | (letter & 0x3F);
    out[0] = (uint8_t)(marks[extra] | letter);
    return extra + 1;
}

bool pc_python_text(const pc_python *python, pc_memory *memory, uintptr_t object, uint8_t *room,
                    size_t size, pc_bytes *text) {
    enum { WIDTH = 7, COMPACT = 8, ASCII = 16 };
    const pc_python_layout *at = &python->at;
    uintptr_t state = pc_memory_word(memory, object + at->text_state) >> at->text_kind_shift;
    uintptr_t length = pc_memory_word(memory, object + at->text_length);
    size_t width = state & WIDTH;
    if (width != 1 && width != 2 && width != 4)
        return false;
    uintptr_t data = object + at->text_other_data;
    if (!(state & COMPACT)) /* an instance of a subclass */
        data = pc_memory_word(memory, data);
    else if (state & ASCII)
        data = object + at->text_ascii_data;
    *text = (pc_bytes){room, 0};
    for (size_t i = 0; i < length && text->len + 4 <= size; i++) {
        uint32_t letter = 0;
        if (!pc_memory_read(memory, data + i * width, &letter, width))
            return false;
        text->len += encode(letter, room + text->len);
    }
    return true;
}

typedef struct {
    pc_memory *memory;
    uintptr_t at, end;
} cursor;

static uint8_t take(cursor *in) {
    uint8_t byte = 0;
    if (in->at >= in->end || !pc_memory_read(in->memory, in->at++, &byte, 1))
        in->at = in->end;
    return byte;
}

static int64_t take_signed(cursor *in) {
    uint64_t value = 0;
    uint8_t byte = 64;
    for (int shift = 0; (byte & 64) && shift < 36; shift += 6) {
        byte = take(in);
        value |= (uint64_t)(byte & 63) << shift;
    }
    return value & 1 ? -(int64_t)(value >> 1) : (int64_t)(value >> 1);
}

/* 3.9 has pairs of steps, in bytes and in lines, from the start of one line to the next. */
static int64_t lines_by_starts(cursor *in, int64_t offset) {
    int64_t lines = 0;
    while (in->at < in->end && (offset -= take(in)) >= 0)
        lines += (int8_t)take(in);
    return lines;
}

/* In 3.10 a pair is a range's length and the step to its line. */
static int64_t lines_by_ranges(cursor *in, int64_t offset) {
    enum { NO_LINE = -128 };
    int64_t lines = 0;
    while (in->at < in->end && offset >= 0) {
        offset -= take(in);
        int8_t step = (int8_t)take(in);
        lines += step == NO_LINE ? 0 : step;
    }
    return lines;
}

/* Since 3.11, only an entry's first byte has the top bit. It has the entry's form, and how many
 * instructions of two bytes it covers. */
static int64_t lines_by_locations(cursor *in, int64_t offset) {
    enum { FIRST_BYTE = 0x80, SAME_LINE = 10, NO_COLUMNS = 13, LONG = 14 };
    int64_t lines = 0;
    while (in->at < in->end && offset >= 0) {
        uint8_t byte = take(in);
        if (!(byte & FIRST_BYTE))
            continue;
        int form = byte >> 3 & 15;
        if (form == NO_COLUMNS || form == LONG)
            lines += take_signed(in);
        else if (form > SAME_LINE && form < NO_COLUMNS)
            lines += form - SAME_LINE;
        offset -= 2 * ((byte & 7) + 1);
    }
    return lines;
}

int pc_python_line(const pc_python *python, pc_memory *memory, uintptr_t table, int first_line,
                   int64_t offset) {
    enum { TABLE_MAX = 1 << 20 };
    uintptr_t size = pc_memory_word(memory, table + python->at.bytes_size);
    cursor in = {memory, table + python->at.bytes_data};
    in.end = in.at + PC_MIN(size, TABLE_MAX);
    if (python->minor == 9)
        return (int)(first_line + lines_by_starts(&in, offset));
    if (python->minor == 10)
        return (int)(first_line + lines_by_ranges(&in, offset));
    return (int)(first_line + lines_by_locations(&in, offset));
}
