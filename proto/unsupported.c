#include "proto/unsupported.h"

#include "proto/folded/syntax.h"
#include "proto/io/compress/codec.h"
#include "proto/perf/syntax.h"

#include <ctype.h>

#define PERF_DATA "a perf.data file; give the text that `perf script` prints of it"
#define MOJO "Austin's binary MOJO format; convert it to text with `mojo2austin`"

static const struct {
    size_t offset;
    const char *magic;
    const char *description;
} signatures[] = {
    {0, "PK\x03\x04", "a zip archive; unpack it first"},
    {0,
     "\xFD"
     "7zXZ",
     "compressed with xz; decompress it first, or use gzip or zstd"},
    {0, "\x02\x21\x4C\x18", "in the legacy format of LZ4; decompress it first, or leave out -l"},
    {4, "1AY&SY", "compressed with bzip2; decompress it first, or use gzip or zstd"},
    {0,
     "\x7F"
     "ELF",
     "a program or core dump, not a profile"},
    {0, "PERFILE2", PERF_DATA},
    {0, "2ELIFREP", PERF_DATA},
    {0, "MOJ\x01", MOJO},
    {0, "MOJ\x02", MOJO},
    {0, "MOJ\x03", MOJO},
    {0, "MOJ\x04", MOJO},
    {0, "gmon\x01",
     "gprof's gmon.out; read it with `gprof PROGRAM gmon.out`, or record the program with "
     "`profconcat run`"},
    {0, "<?xml", "an XML or SVG file, not a profile"},
    {0, "<svg", "an SVG picture, not a profile"},
    {0, "<!DOCTYPE", "a web page, not a profile"},
    {0, "<!doctype", "a web page, not a profile"},
};

/* With the version that follows the word, which on its own may be a function's name. */
static bool is_tar(pc_bytes head) {
    enum { AT = 257, LEN = 8 };
    return head.len >= AT + LEN && (memcmp(head.data + AT, "ustar\00000", LEN) == 0 ||
                                    memcmp(head.data + AT, "ustar  ", LEN) == 0);
}

/* The program's own output often precedes the report. A profile may quote these words, but none of
 * its lines ends with them. */
static bool is_printed_pstats(pc_bytes head) {
    while (head.len) {
        pc_bytes line = pc_bytes_split(&head, '\n');
        line.len -= pc_bytes_ends(line, "\r");
        if (pc_bytes_ends(line, "filename:lineno(function)") ||
            (pc_bytes_ends(line, " seconds") && pc_bytes_find(line, " function calls ")) ||
            pc_bytes_starts(line, "   Ordered by: "))
            return true;
    }
    return false;
}

/* A pickle whose class comes first. */
static bool is_lprof(pc_bytes head) {
    enum { PICKLE = 0x80, CLASS_WITHIN = 128 };
    head.len = PC_MIN(head.len, CLASS_WITHIN);
    return head.len && head.data[0] == PICKLE && pc_bytes_find(head, "LineStats");
}

/* profiling.sampling writes its header last, over zeros. */
static bool is_unfinished_sampling(pc_bytes head) {
    static const uint8_t header[64];
    return head.len > sizeof header && memcmp(head.data, header, sizeof header) == 0 &&
           pc_bytes_starts(pc_bytes_slice(head, sizeof header, head.len), PC_ZSTD_MAGIC);
}

/* `name{label="value"} 5` */
static bool has_prometheus_labels(pc_bytes line) {
    size_t at = 0;
    while (at < line.len &&
           (isalnum(line.data[at]) || line.data[at] == '_' || line.data[at] == ':'))
        at++;
    return at && at < line.len && line.data[at] == '{' && pc_bytes_find(line, "=\"") &&
           (pc_bytes_find(line, "\"} ") || pc_bytes_find(line, "\",} "));
}

/* Its lines end in numbers too. One call path is enough to show that a file holds stacks. */
static bool is_prometheus(pc_bytes head) {
    bool found = false;
    while (head.len) {
        pc_bytes line = pc_bytes_split(&head, '\n');
        if (pc_bytes_starts(line, "# TYPE ") || pc_bytes_starts(line, "# HELP ") ||
            has_prometheus_labels(line))
            found = true;
        else if (!pc_bytes_starts(line, "#") && pc_bytes_find(line, ";"))
            return false;
    }
    return found;
}

/* perf pads the command's name to 16 columns, and the id of its thread follows. */
static bool is_perf_sample(pc_bytes line) {
    enum { WIDTH = 16 };
    if (line.len <= WIDTH || line.data[0] != ' ' || line.data[WIDTH - 1] == ' ' ||
        line.data[WIDTH] != ' ')
        return false;
    size_t at = WIDTH;
    while (at < line.len && line.data[at] == ' ')
        at++;
    return at < line.len && pc_is_digit(line.data[at]);
}

/* `perf script -F comm,tid` prints lines such as "python 4711", whose id would pass for a count. If
 * they have lost their padding, they still repeat as no counts do. */
static bool is_perf_script(pc_bytes head) {
    enum { LINES = 64, ID_DIGITS = 3 };
    size_t lines = 0;
    size_t like_perf = 0;
    bool has_paths = pc_bytes_find(head, ";");
    pc_bytes recent[2] = {pc_bytes_of(""), pc_bytes_of("")};
    while (head.len && lines < LINES) {
        pc_bytes line = pc_bytes_split(&head, '\n');
        if (!line.len || line.data[0] == '#')
            continue;
        if (pc_bytes_find(line, ";") && !pc_perf_is_aligned_frame(line))
            return false;
        pc_folded_line parsed = pc_folded_parse_line(line);
        bool repeats = !has_paths && parsed.count.len >= ID_DIGITS &&
                       (pc_bytes_equal(line, recent[0]) || pc_bytes_equal(line, recent[1]));
        like_perf += repeats || is_perf_sample(line) || pc_perf_is_aligned_frame(line);
        recent[lines++ % 2] = line;
    }
    return like_perf * 2 > lines || (like_perf > 1 && like_perf * 2 == lines);
}

/* Caliper, callgrind or perf text. Folded stacks are read with any line ends. */
static bool has_cr_line_ends(pc_bytes head) {
    return pc_folded_line_end(head) == '\r' &&
           (pc_bytes_find(head, "\r__rec=") || pc_bytes_find(head, "\revents:") ||
            pc_bytes_find(head, "\r# perf version : ") || pc_perf_sniff(head));
}

const char *pc_unsupported_describe(pc_bytes head) {
    for (size_t i = 0; i < PC_COUNT(signatures); i++) {
        size_t offset = signatures[i].offset;
        size_t end = offset + strlen(signatures[i].magic);
        if (head.len > end &&
            pc_bytes_starts(pc_bytes_slice(head, offset, end), signatures[i].magic))
            return signatures[i].description;
    }
    if (is_tar(head))
        return "a tar archive; unpack it first";
    if (is_lprof(head))
        return "line_profiler's .lprof file; read it with `python -m line_profiler FILE`, or "
               "record with cProfile";
    if (is_unfinished_sampling(head))
        return "the output of a profiling.sampling that was killed or still runs; it writes the "
               "names of functions only as it ends";
    if (head.len && memchr(head.data, 0, head.len))
        return NULL;
    bool is_json = pc_bytes_starts(head, "{");
    if (!is_json && has_cr_line_ends(head))
        return "a profile whose lines end in CR alone; convert it with `tr '\\r' '\\n'`";
    if (!is_json && is_prometheus(head))
        return "Prometheus metrics, not a profile; give a profiler's output instead";
    if (!is_json && is_perf_script(head) && !pc_perf_sniff(head))
        return "the output of `perf script` without the fields that are read; print it with no -F, "
               "or with `-F +ip,+sym,+dso`";
    if (is_printed_pstats(head))
        return "a printed pstats report, not a dump; save one with `python -m cProfile -o FILE` or "
               "dump_stats()";
    return NULL;
}
