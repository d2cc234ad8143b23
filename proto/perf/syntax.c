#include "proto/perf/syntax.h"

#include "base/text.h"
#include "proto/common/sample_table.h"
#include "proto/common/text_lines.h"

/* The widths of columns, with the blank before them. */
enum { PERIOD_WIDTH = 11, ADDRESS_WIDTH = 17 };
/* A command has at most 15 bytes, and so at most 8 words. Five fields may follow up to the event.
 */
enum { WORDS_MAX = 14 };

typedef struct {
    pc_bytes text;
    size_t width; /* with the blanks before it */
} word;

static word take_word(pc_bytes *rest) {
    const uint8_t *start = rest->data;
    pc_skip_blanks(rest);
    size_t len = 0;
    while (len < rest->len && rest->data[len] != ' ' && rest->data[len] != '\t')
        len++;
    word taken = {pc_bytes_slice(*rest, 0, len), (size_t)(rest->data - start) + len};
    *rest = pc_bytes_slice(*rest, len, rest->len);
    return taken;
}

/* "3332.402491:", or with --ns three digits more. */
static bool parse_time(pc_bytes text, int64_t *time) {
    enum { DIGITS = 9, SECOND = 1000000000 };
    uint64_t seconds;
    uint64_t fraction;
    if (!pc_take_decimal(&text, &seconds) || !pc_take_prefix(&text, "."))
        return false;
    size_t digits = text.len - 1;
    if (!pc_take_decimal(&text, &fraction) || !pc_bytes_is(text, ":") || digits > DIGITS ||
        seconds >= PC_SAMPLE_TIME_MAX / SECOND)
        return false;
    for (; digits < DIGITS; digits++)
        fraction *= 10;
    *time = (int64_t)(seconds * SECOND + fraction);
    return true;
}

/* -1 stands for a task that had ended. */
static bool take_id(pc_bytes *text, int64_t *id) {
    uint64_t number = 0;
    if (!pc_take_prefix(text, "-1") && (!pc_take_decimal(text, &number) || number > UINT32_MAX))
        return false;
    *id = (int64_t)number;
    return true;
}

/* "15230" or "15227/15230". */
static bool parse_ids(pc_bytes text, pc_perf_header *header) {
    int64_t first;
    int64_t second = 0;
    if (!take_id(&text, &first))
        return false;
    bool has_both = pc_take_prefix(&text, "/");
    if ((has_both && !take_id(&text, &second)) || text.len)
        return false;
    header->process = has_both ? first : 0;
    header->thread = has_both ? second : first;
    return true;
}

static bool is_cpu(pc_bytes text) {
    return text.len > 2 && text.data[0] == '[' && text.data[text.len - 1] == ']';
}

/* The ids are the last number before the CPU and the flags of `-F +misc`. */
static void parse_task(const word *words, size_t count, pc_perf_header *header) {
    enum { FIELDS_AFTER_IDS = 2 };
    size_t end = count;
    for (size_t at = count; at-- > 0 && count - at <= FIELDS_AFTER_IDS + 1;) {
        if (is_cpu(words[at].text))
            end = at;
        if (parse_ids(words[at].text, header)) {
            end = at;
            break;
        }
    }
    if (!end)
        return;
    pc_bytes last = words[end - 1].text;
    header->command =
        (pc_bytes){words[0].text.data, (size_t)(last.data + last.len - words[0].text.data)};
}

static bool is_event(pc_bytes text) {
    return text.len > 1 && text.data[text.len - 1] == ':';
}

/* The address comes last, after a tracepoint's text or the address of the data. */
static void find_place(pc_bytes rest, pc_perf_header *header) {
    for (bool is_first = true; rest.len; is_first = false) {
        word next = take_word(&rest);
        uint64_t address;
        bool is_aligned = next.width >= ADDRESS_WIDTH;
        if ((is_aligned || is_first) && pc_take_hex(&next.text, &address) && !next.text.len) {
            header->has_address = true;
            header->is_aligned = is_aligned;
            header->place = pc_without_blanks(rest);
        }
    }
}

static void parse_after_time(pc_bytes rest, pc_perf_header *header) {
    pc_bytes after_first = rest;
    word first = take_word(&after_first);
    pc_bytes after_second = after_first;
    word second = take_word(&after_second);
    header->has_period = pc_parse_decimal(first.text, &header->period) &&
                         (is_event(second.text) || first.width < ADDRESS_WIDTH);
    pc_bytes event = header->has_period ? second.text : first.text;
    if (header->has_period)
        rest = after_first;
    if (is_event(event)) {
        header->event = pc_bytes_slice(event, 0, event.len - 1);
        rest = header->has_period ? after_second : after_first;
    }
    find_place(rest, header);
}

/* With no time between them, a period differs from a thread's id only in its width. */
static bool parse_without_time(const word *words, size_t count, const uint8_t *end,
                               pc_perf_header *header) {
    size_t at = 1;
    while (at < count && !(is_event(words[at].text) &&
                           (pc_is_digit(words[at - 1].text.data[0]) || is_cpu(words[at - 1].text))))
        at++;
    if (at >= count) {
        parse_task(words, count, header);
        return false;
    }
    pc_bytes event = words[at].text;
    header->event = pc_bytes_slice(event, 0, event.len - 1);
    header->has_period = words[at - 1].width >= PERIOD_WIDTH - (at == 1) &&
                         pc_parse_decimal(words[at - 1].text, &header->period);
    parse_task(words, at - header->has_period, header);
    find_place((pc_bytes){event.data + event.len, (size_t)(end - event.data) - event.len}, header);
    return true;
}

bool pc_perf_parse_header(pc_bytes line, pc_perf_header *header) {
    pc_bytes none = pc_bytes_slice(line, 0, 0);
    *header = (pc_perf_header){.command = none, .event = none, .place = none};
    word words[WORDS_MAX];
    size_t count = 0;
    for (pc_bytes rest = line; count < WORDS_MAX; count++) {
        words[count] = take_word(&rest);
        if (!words[count].text.len)
            break;
        header->has_time = parse_time(words[count].text, &header->time);
        if (header->has_time) {
            parse_task(words, count, header);
            parse_after_time(rest, header);
            return true;
        }
    }
    return parse_without_time(words, count, line.data + line.len, header);
}

bool pc_perf_parse_frame(pc_bytes line, uint64_t *address, pc_bytes *place) {
    size_t len = line.len;
    pc_skip_blanks(&line);
    if (line.len == len || !pc_take_hex(&line, address) || (line.len && line.data[0] != ' '))
        return false;
    *place = line;
    return true;
}

bool pc_perf_is_aligned_frame(pc_bytes line) {
    uint64_t address;
    pc_bytes place;
    return pc_bytes_starts(line, "\t") && pc_perf_parse_frame(line, &address, &place) &&
           line.len - place.len == ADDRESS_WIDTH;
}

static pc_bytes without_offset(pc_bytes text) {
    const uint8_t *plus = text.len ? memrchr(text.data, '+', text.len) : NULL;
    size_t len = plus ? (size_t)(plus - text.data) : 0;
    pc_bytes rest = pc_bytes_slice(text, len, text.len);
    uint64_t offset;
    bool has_offset = pc_take_prefix(&rest, "+0x") && pc_take_hex(&rest, &offset) && !rest.len;
    return has_offset ? pc_bytes_slice(text, 0, len) : text;
}

/* Fields such as `insn` follow the library, which then has to look like one. */
static pc_bytes without_later_fields(pc_bytes text) {
    const uint8_t *open = pc_bytes_find(text, " (/");
    open = open ? open : pc_bytes_find(text, " ([");
    if (!open || pc_bytes_ends(text, ")"))
        return text;
    const uint8_t *close = memrchr(open, ')', (size_t)(text.data + text.len - open));
    return close ? (pc_bytes){text.data, (size_t)(close + 1 - text.data)} : text;
}

pc_perf_place pc_perf_parse_place(pc_bytes text) {
    text = without_later_fields(pc_without_blanks(text));
    pc_perf_place place = {text, pc_bytes_slice(text, 0, 0)};
    size_t open = pc_text_opening_parenthesis(text);
    bool is_only_library = !open && pc_bytes_starts(text, "(") && pc_bytes_ends(text, ")") &&
                           (text.data[1] == '/' || text.data[1] == '[');
    if (is_only_library || (open && text.data[open - 1] == ' ')) {
        place.symbol = pc_without_blanks(pc_bytes_slice(text, 0, open));
        place.library = without_offset(pc_bytes_slice(text, open + 1, text.len - 1));
    }
    place.symbol = without_offset(place.symbol);
    if (pc_bytes_is(place.symbol, "[unknown]"))
        place.symbol.len = 0;
    if (pc_bytes_is(place.library, "[unknown]") || pc_bytes_is(place.library, "inlined"))
        place.library.len = 0;
    return place;
}

static bool is_sample_without_stack(pc_bytes line) {
    enum { LINE_MAX_SNIFFED = 1024 };
    pc_perf_header header;
    line.len = PC_MIN(line.len, LINE_MAX_SNIFFED);
    return pc_perf_parse_header(line, &header) && header.is_aligned && header.place.len;
}

/* What --header prints can be longer than the head. */
bool pc_perf_sniff(pc_bytes head) {
    enum { OTHER_LINES_MAX = 32 };
    pc_stream in = pc_stream_of_plain(head);
    pc_text_lines lines = {.in = &in};
    bool has_banner = false;
    size_t others = 0;
    for (pc_bytes line; others < OTHER_LINES_MAX && pc_text_lines_take(&lines, &line);) {
        if (pc_bytes_starts(line, "#"))
            has_banner |= pc_bytes_starts(line, "# perf version : ");
        else if (pc_perf_is_aligned_frame(line) || is_sample_without_stack(line))
            return true;
        else
            others += line.len && !pc_bytes_find(line, "PERF_RECORD_");
    }
    return has_banner && !others;
}
