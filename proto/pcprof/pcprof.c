/* A .pcprof file: the body, in gzip. */
#include "proto/pcprof/pcprof.h"

#include "merge/provenance.h"
#include "proto/format.h"
#include "proto/io/compress/codec.h"

#include <zlib.h>

enum { BODY_GIB_MAX = 16 };
#define BODY_MAX ((size_t)BODY_GIB_MAX << 30)

static bool fail_too_long(pc_error *err) {
    return pc_fail(err, PC_ERR_LIMIT, "a .pcprof file holds at most %d GiB once inflated",
                   BODY_GIB_MAX);
}

uint32_t pc_pcprof_checksum(pc_bytes bytes) {
    return (uint32_t)crc32_z(0, bytes.data, bytes.len);
}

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
    bool ok = pc_pcprof_decode_head(&(pc_unpacker){.rest = head}, &held.ranks, err);
    if (ok) {
        pc_buffer_add_text(record, PC_ORIGIN_START "1 ");
        pc_provenance_format(&held, record);
    }
    pc_provenance_free(&held);
    return ok;
}

/* The head has the ranks. The processes are notes deep in the body, so the gzip header repeats
 * them. */
static bool compress_body(const pc_profile *profile, pc_bytes body, pc_buffer *out, pc_error *err) {
    pc_provenance held = {0};
    pc_buffer marker = {0};
    bool ok = pc_provenance_of_profile(&held, profile) || pc_fail_nomem(err);
    if (held.processes.len) {
        pc_buffer_add_text(&marker, PC_ORIGIN_START "1 ");
        pc_provenance_format(&held, &marker);
    }
    const char *comment = marker.len ? pc_buffer_text(&marker) : "";
    ok = ok && pc_buffer_finish(&marker, err) &&
         pc_gzip_compress_with_comment(body, comment, out, err);
    pc_provenance_free(&held);
    pc_buffer_free(&marker);
    return ok;
}

/* Files joined with `cat` hold several bodies. */
static bool merge_later_bodies(pc_unpacker *in, pc_profile *profile, pc_error *err) {
    pc_profile part = *profile;
    bool ok = pc_profile_init(profile, err) && pc_profile_merge(profile, &part, NULL, err);
    while (ok && in->rest.len) {
        pc_profile_free(&part);
        ok = pc_pcprof_decode(in, &part, err) && pc_profile_merge(profile, &part, NULL, err);
    }
    pc_profile_free(&part);
    return ok;
}

static bool read_profile(pc_stream *in, pc_profile *profile, pc_error *err) {
    if (!pc_stream_load(in, BODY_MAX))
        return fail_too_long(err);
    pc_unpacker body = {.rest = pc_stream_window(in)};
    return pc_pcprof_decode(&body, profile, err) &&
           (!body.rest.len || merge_later_bodies(&body, profile, err));
}

static bool write_profile(const pc_profile *profile, const pc_write_options *options,
                          pc_buffer *out, pc_error *err) {
    (void)options;
    if (profile->dictionary.metrics.len > PC_PCPROF_METRICS_MAX)
        return pc_fail(err, PC_ERR_LIMIT, "a file holds at most %d metrics", PC_PCPROF_METRICS_MAX);
    pc_buffer body = {0};
    pc_pcprof_encode(profile, &body);
    bool ok = pc_buffer_finish(&body, err) && (body.len <= BODY_MAX || fail_too_long(err)) &&
              compress_body(profile, pc_buffer_bytes(&body), out, err);
    pc_buffer_free(&body);
    return ok;
}

const pc_format pc_format_pcprof = {.name = "pcprof",
                                    .extensions = ".pcprof",
                                    .holds = PC_HOLDS_STATS | PC_HOLDS_PATHS | PC_HOLDS_METRICS |
                                             PC_HOLDS_RANKS,
                                    .keep = PC_KEEP_SPREAD,
                                    .sniff = sniff,
                                    .read_profile = read_profile,
                                    .peek = peek,
                                    .write = write_profile};
