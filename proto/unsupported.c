#include "proto/unsupported.h"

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
    {0, "PERFILE2", "a perf.data file; turn it into folded stacks first"},
    {0, "# callgrind format", "a callgrind file, which profconcat does not read"},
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
    if (!head.len || memchr(head.data, 0, head.len))
        return false;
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
    if (is_printed_pstats(head))
        return "a printed pstats report, not a dump; save one with `python -m cProfile -o FILE` or "
               "dump_stats()";
    return NULL;
}
