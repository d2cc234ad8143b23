/* Recognises folded stacks. They have no magic number, and many a log has lines that end in a
 * number, so the lines at the start of a file vote. */
#include "proto/folded/folded.h"
#include "proto/folded/stacks.h"
#include "proto/folded/syntax.h"

#include <ctype.h>

/* How many lines of other text one call path outweighs. */
enum { PATH_WEIGHT = 3 };
enum { ESCAPE = 0x1B };

typedef struct {
    size_t paths;      /* "outer;inner 3" */
    size_t names;      /* "main 3" */
    size_t places;     /* lines that name a file: "main (app.py:1) 3" */
    size_t prose;      /* "finished step 3", which may be a frame too */
    size_t others;     /* no count at all */
    pc_bytes previous; /* the stack of the line before */
} votes;

static bool has_control_bytes(pc_bytes text) {
    for (size_t at = 0; at < text.len; at++)
        if (text.data[at] < ' ' && text.data[at] != '\t')
            return true;
    return false;
}

static bool has_letter(pc_bytes text) {
    for (size_t at = 0; at < text.len; at++)
        if (isalpha(text.data[at]) || text.data[at] >= 0x80)
            return true;
    return false;
}

/* As "12:30:59" in the first field of a log's line. */
static bool has_time_of_day(pc_bytes text) {
    static const char pattern[] = "00:00:00";
    for (size_t start = 0; start + strlen(pattern) <= text.len; start++) {
        const uint8_t *rest = text.data + start;
        size_t at = 0;
        while (pattern[at] && (pattern[at] == '0' ? pc_is_digit(rest[at]) : rest[at] == ':'))
            at++;
        if (!pattern[at])
            return true;
    }
    return false;
}

/* In prose a space follows each semicolon, and a log's colours have them too: ESC "[1;32m". */
static size_t count_separators(pc_bytes stack) {
    size_t count = 0;
    bool in_colour = false;
    for (size_t at = 0; at + 1 < stack.len; at++) {
        uint8_t byte = stack.data[at];
        in_colour =
            byte == ESCAPE || (in_colour && (byte == '[' || byte == ';' || pc_is_digit(byte)));
        count += byte == ';' && !in_colour && stack.data[at + 1] != ' ';
    }
    return count;
}

static bool has_place(pc_bytes text) {
    return pc_folded_parse_frame(text).file.len || pc_bytes_ends(text, ":0)");
}

/* One word that is no "key:" or "field,", or a function with its file. */
static bool is_function(pc_bytes text) {
    if (has_place(text))
        return true;
    return !pc_bytes_find(text, " ") && !pc_bytes_find(text, "\t") &&
           !strchr(":=,", text.data[text.len - 1]);
}

/* tracing-flame writes "outer; inner", as prose does. So the frames must look like code, or be
 * single words in a deeper stack or beside a sibling. */
static bool is_spaced_path(pc_bytes stack, pc_bytes previous) {
    if (!pc_bytes_find(stack, "; "))
        return false;
    if (pc_bytes_starts(stack, "all-threads;") || pc_bytes_starts(stack, "ThreadId("))
        return true;
    bool is_sibling = !pc_bytes_equal(stack, previous);
    pc_bytes outermost = pc_bytes_split(&stack, ';');
    is_sibling &= pc_bytes_equal(outermost, pc_bytes_split(&previous, ';'));
    if (!outermost.len || !is_function(outermost))
        return false;
    size_t depth = 1;
    for (; stack.len; depth++) {
        pc_bytes frame = pc_folded_trim_frame(pc_bytes_split(&stack, ';'));
        if (pc_bytes_find(frame, "::") || has_place(frame))
            return true;
        if (!frame.len || !is_function(frame))
            return false;
    }
    return depth > 2 || is_sibling;
}

static void vote(votes *counts, pc_bytes text) {
    pc_folded_line line = pc_folded_parse_line(text);
    if (line.kind == PC_FOLDED_BLANK || line.kind == PC_FOLDED_COMMENT)
        return;
    pc_bytes stack = line.text;
    pc_folded_take_number(&stack);
    pc_bytes rest = stack;
    pc_bytes outermost = pc_bytes_split(&rest, ';');
    bool may_be_code = has_letter(stack) && !has_time_of_day(outermost);
    if (line.kind == PC_FOLDED_BAD || pc_folded_is_damaged(stack))
        counts->others++;
    else if (may_be_code && (count_separators(stack) || is_spaced_path(stack, counts->previous)))
        counts->paths++;
    else if (line.text.len ? may_be_code && is_function(stack) : line.count.data == text.data + 1)
        counts->names++;
    else
        counts->prose++;
    counts->places += may_be_code && has_place(stack);
    counts->previous = stack;
}

/* The start of a stack so deep that its count is out of sight. */
static bool is_long_stack(pc_bytes text) {
    enum { FRAME_SIZE_MAX = 2048 };
    return text.len > PC_HEAD_SIZE / 2 && !has_control_bytes(text) &&
           count_separators(text) > text.len / FRAME_SIZE_MAX;
}

static bool has_mark(pc_bytes head) {
    return pc_folded_is_utf16(head) || pc_bytes_starts(head, PC_FOLDED_AUSTIN_MARK);
}

static votes count_votes(pc_bytes head) {
    bool is_whole = head.len < PC_HEAD_SIZE;
    uint8_t line_end = pc_folded_line_end(head);
    votes counts = {.previous = pc_bytes_of("")};
    enum { CONVINCING = 16 };
    while (head.len && (counts.paths < CONVINCING || counts.prose || counts.others)) {
        pc_bytes text = pc_bytes_split(&head, line_end);
        if (head.len || is_whole)
            vote(&counts, text);
        else
            counts.paths += is_long_stack(text);
    }
    return counts;
}

static bool sniff(pc_bytes head) {
    if (has_mark(head))
        return true;
    votes counts = count_votes(head);
    size_t against = counts.prose + counts.others;
    if (counts.paths)
        return counts.paths * PATH_WEIGHT + counts.names >= against;
    return counts.names > counts.others && counts.names >= against;
}

/* "steps 1000" is a line of many a program's settings. */
static bool is_doubtful(pc_bytes head) {
    votes counts = count_votes(head);
    return !has_mark(head) && !counts.paths && !counts.places;
}

const pc_format pc_format_folded = {.name = "folded",
                                    .extensions = ".folded .collapsed",
                                    .holds = PC_HOLDS_PATHS,
                                    .lists_stacks = true,
                                    .sniff = sniff,
                                    .is_doubtful = is_doubtful,
                                    .read = pc_folded_read,
                                    .write = pc_folded_write};
