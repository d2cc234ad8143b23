/* Takes apart the lines and frames of folded stacks, for the sniffer, the reader and the writer. */
#pragma once

#include "base/bytes.h"

#define PC_FOLDED_AUSTIN_MARK "# austin: "

typedef enum { PC_FOLDED_BLANK, PC_FOLDED_COMMENT, PC_FOLDED_STACK, PC_FOLDED_BAD } pc_folded_kind;

typedef struct {
    pc_folded_kind kind;
    pc_bytes text;  /* the stack, which may be empty, or the comment; no blanks around it */
    pc_bytes count; /* digits, perhaps with a point and an exponent */
} pc_folded_line;

/* A frame's text, taken apart. */
typedef struct {
    pc_bytes name, file;
    int64_t line;
} pc_folded_frame;

static inline bool pc_folded_is_blank(uint8_t byte) {
    return byte == ' ' || byte == '\t' || byte == '\r';
}

/* LF, or CR in a file whose `head` has no LF. */
uint8_t pc_folded_line_end(pc_bytes head);
pc_folded_line pc_folded_parse_line(pc_bytes text);
/* Parses a line that pc_folded_parse_line found bad as one whose count has a minus sign. */
pc_folded_line pc_folded_parse_negative_line(pc_bytes text);
/* Whether a line that starts with `text` is a comment even though a count follows. */
bool pc_folded_is_comment(pc_bytes text);
/* If `text` ends in blanks and a number, takes both off and gives the number; else gives nothing.
 */
pc_bytes pc_folded_take_number(pc_bytes *text);

/* Whether "name (TEXT)" names a file, and not a thread's id or a parameter list. */
bool pc_folded_looks_like_file(pc_bytes text);
/* "name (file:line)" or "name (file)". Any other text is all name. */
pc_folded_frame pc_folded_parse_frame(pc_bytes text);
/* "file:name:line", as Austin and Python 3.15 write it. Any other text is all name. */
pc_folded_frame pc_folded_parse_colon_frame(pc_bytes text);
/* A frame's text without the blanks beside its separators. */
pc_bytes pc_folded_trim_frame(pc_bytes text);
/* Whether `text` is Austin's frame for a process ("P412") or a thread ("T412", "T0:412"). */
bool pc_folded_is_austin_id(pc_bytes text);

bool pc_folded_is_utf16(pc_bytes head);
