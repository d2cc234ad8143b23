/* A .pcprof file: the body, in gzip. */
#include "proto/pcprof/pcprof.h"

#include "base/cancel.h"
#include "merge/provenance.h"
#include "proto/format.h"
#include "proto/io/compress/codec.h"

enum { SUMMARY_GIB_MAX = 16, CHECKSUM_LEN_MAX = 5 };
#define SUMMARY_MAX ((size_t)SUMMARY_GIB_MAX << 30)

static bool sniff(pc_bytes head) {
    static const char signature[] = "\xA6"
                                    "format"
                                    "\xAA" PC_PCPROF_NAME;
    /* It follows the map's header, which is longer if a later version has more keys. */
    return pc_bytes_find(pc_bytes_slice(head, 0, PC_MIN(head.len, sizeof signature + 4)),
                         signature);
}

static bool peek(pc_bytes head, pc_buffer *record, pc_error *err) {
    pc_provenance held = {0};
    bool ok = pc_pcprof_decode_head(&(pc_unpacker){.rest = head}, &held.ranks, &(size_t){0}, err);
    if (ok) {
        pc_buffer_add_text(record, PC_ORIGIN_START "1 ");
        pc_provenance_format(&held, record);
    }
    pc_provenance_free(&held);
    return ok;
}

/* Brings the head and the summary into the window, or all of a version 1 file. What is wrong with
 * them is left for their decoder to say. */
static bool load_summary(pc_stream *in, pc_error *err) {
    for (size_t reach = PC_HEAD_SIZE;; reach *= 4) {
        bool has_all = pc_stream_load(in, reach);
        pc_unpacker head = {.rest = pc_stream_window(in)};
        pc_rankset ranks = {0};
        size_t len;
        bool has_head = pc_pcprof_decode_head(&head, &ranks, &len, err);
        pc_rankset_free(&ranks);
        if (!has_head && err->code == PC_ERR_TRUNCATED && !has_all && reach < SUMMARY_MAX)
            continue;
        if (!has_head)
            return false;
        bool fits = len ? len <= SUMMARY_MAX : pc_stream_load(in, SUMMARY_MAX);
        if (fits && len)
            pc_stream_load(in, pc_stream_available(in) - head.rest.len + len + CHECKSUM_LEN_MAX);
        return fits || pc_fail(err, PC_ERR_LIMIT, "a .pcprof summary holds at most %d GiB",
                               SUMMARY_GIB_MAX);
    }
}

/* A file that ends in its own size is whole, and has one body. */
static bool skip_rest(pc_stream *in) {
    uint8_t tail[PC_PCPROF_SIZE_LEN + PC_GZIP_TRAILER_LEN];
    uint8_t expected[PC_PCPROF_SIZE_LEN];
    uint64_t size = pc_stream_peek_file_tail(in, tail, sizeof tail);
    pc_pcprof_encode_size(size, expected);
    if (!size || memcmp(tail, expected, sizeof expected) != 0)
        return false;
    pc_stream_stop(in);
    return true;
}

static bool read_body(pc_stream *in, bool keeps_blocks, pc_profile *profile, pc_error *err) {
    if (!load_summary(in, err))
        return false;
    pc_unpacker window = {.rest = pc_stream_window(in)};
    bool has_blocks;
    if (!pc_pcprof_decode_summary(&window, profile, &has_blocks, err))
        return false;
    in->at = window.rest.data;
    if (!has_blocks)
        return true;
    if (keeps_blocks || !skip_rest(in))
        return pc_pcprof_decode_blocks(in, profile, keeps_blocks, &(uint64_t){0}, err);
    pc_pcprof_drop_blocks(profile);
    return true;
}

/* Files joined with `cat` hold several bodies. */
static bool read_profile(pc_stream *in, const pc_read_options *options, pc_profile *profile,
                         pc_error *err) {
    if (!read_body(in, !options->skips_blocks, profile, err))
        return false;
    if (!pc_stream_fill(in, 1))
        return true;
    pc_profile part = *profile;
    bool ok = pc_profile_init(profile, err) && pc_profile_merge(profile, &part, NULL, err);
    while (ok && pc_stream_fill(in, 1)) {
        pc_profile_free(&part);
        part = (pc_profile){0};
        ok = read_body(in, !options->skips_blocks, &part, err) &&
             pc_profile_merge(profile, &part, NULL, err);
    }
    pc_profile_free(&part);
    return ok;
}

/* The head has the ranks. The processes are notes deep in the body, so the gzip header repeats
 * them. */
static bool make_marker(const pc_profile *profile, pc_buffer *marker, pc_error *err) {
    pc_provenance held = {0};
    bool ok = pc_provenance_of_profile(&held, profile) || pc_fail_nomem(err);
    if (held.processes.len) {
        pc_buffer_add_text(marker, PC_ORIGIN_START "1 ");
        pc_provenance_format(&held, marker);
    }
    pc_provenance_free(&held);
    pc_buffer_text(marker);
    return ok && pc_buffer_finish(marker, err);
}

static bool write_body(const pc_profile *profile, bool only_largest, pc_gzip_writer *gzip,
                       pc_error *err) {
    pc_buffer *plain = pc_gzip_input(gzip);
    pc_pcprof_encode_summary(profile, only_largest, plain);
    pc_gzip_set_mode(gzip, PC_GZIP_NO_REPEATS);
    pc_pcprof_blocks blocks = {only_largest};
    bool ok = true;
    while (ok && blocks.next_row < profile->rows.len && !plain->failure)
        ok = pc_may_continue(err) && pc_pcprof_encode_block(&blocks, profile, plain, err);
    pc_pcprof_blocks_free(&blocks);
    pc_gzip_set_mode(gzip, PC_GZIP_STORED);
    uint8_t size[PC_PCPROF_SIZE_LEN];
    pc_pcprof_encode_size(pc_gzip_size_after(gzip, sizeof size), size);
    pc_buffer_add(plain, size, sizeof size);
    return ok && pc_gzip_finish(gzip, err);
}

static bool write_profile(const pc_profile *profile, const pc_write_options *options,
                          pc_buffer *out, pc_error *err) {
    if (profile->dictionary.metrics.len > PC_PCPROF_METRICS_MAX)
        return pc_fail(err, PC_ERR_LIMIT, "a file holds at most %d metrics", PC_PCPROF_METRICS_MAX);
    pc_buffer marker = {0};
    pc_gzip_writer *gzip = make_marker(profile, &marker, err)
                               ? pc_gzip_create(pc_buffer_text(&marker), out, err)
                               : NULL;
    bool ok = gzip && write_body(profile, options->only_largest, gzip, err);
    pc_gzip_destroy(gzip);
    pc_buffer_free(&marker);
    return ok;
}

const pc_format pc_format_pcprof = {.name = "pcprof",
                                    .extensions = ".pcprof",
                                    .holds = PC_HOLDS_STATS | PC_HOLDS_PATHS | PC_HOLDS_METRICS |
                                             PC_HOLDS_RANKS,
                                    .keep = PC_KEEP_SPREAD | PC_KEEP_SELF_VALUES,
                                    .sniff = sniff,
                                    .read_profile = read_profile,
                                    .peek = peek,
                                    .write = write_profile};
