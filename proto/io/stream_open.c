/* Apart from stream.c, so that the writers, which read only plain bytes, link no codec. */
#include "proto/io/stream.h"

#include <stdlib.h>

enum { MAGIC_MAX = 4, LAYERS_MAX = 3 };

static const pc_codec *const codecs[] = {&pc_codec_gzip, &pc_codec_zstd, &pc_codec_lz4};

static void reset(pc_stream *in, int fd) {
    *in = (pc_stream){.fd = fd};
    in->at = in->end = pc_buffer_bytes(&in->window).data;
}

static bool copy_record(pc_stream *in, pc_buffer *record, pc_error *err) {
    enum { HEADER_SIZE = 10, RECORD_MAX = 1 << 28 };
    size_t start = HEADER_SIZE + strlen(PC_ORIGIN_START);
    if (!pc_bytes_starts(pc_stream_window(in), "\x1F\x8B\x08\x10") || /* with just a comment */
        !pc_stream_fill(in, start) ||
        memcmp(in->at + HEADER_SIZE, PC_ORIGIN_START, start - HEADER_SIZE) != 0)
        return true;
    const uint8_t *end;
    while (!(end = memchr(in->at + start, 0, pc_stream_available(in) - start))) {
        start = pc_stream_available(in);
        if (start > RECORD_MAX || !pc_stream_fill(in, start + 1))
            return true;
    }
    pc_buffer_add(record, in->at + HEADER_SIZE, (size_t)(end - in->at) - HEADER_SIZE);
    return pc_buffer_finish(record, err);
}

pc_bytes pc_stream_record(const pc_stream *in) {
    return in->decoder ? pc_buffer_bytes(&in->decoder->record) : pc_bytes_of("");
}

static bool add_decoder(pc_stream *in, const pc_codec *codec, pc_error *err) {
    if (!codec->open)
        return pc_fail(
            err, PC_ERR_UNSUPPORTED,
            "this profconcat was built without the %s library; decompress the file first",
            codec->name);
    pc_decoder *d = malloc(sizeof *d);
    if (!d)
        return pc_fail_nomem(err);
    pc_buffer record = {0};
    void *state = copy_record(in, &record, err) ? codec->open(err) : NULL;
    *d = (pc_decoder){.codec = codec, .record = record, .state = state, .packed = *in};
    reset(in, -1);
    in->decoder = d;
    return d->state;
}

static const pc_codec *find_codec(pc_stream *in) {
    pc_stream_fill(in, MAGIC_MAX);
    for (size_t i = 0; i < PC_COUNT(codecs); i++)
        if (pc_bytes_starts(pc_stream_window(in), codecs[i]->magic))
            return codecs[i];
    /* pzstd puts a skippable frame before each real one. */
    return pc_bytes_starts(pc_stream_window(in), "\x50\x2A\x4D\x18") ? &pc_codec_zstd : NULL;
}

static bool add_decoders(pc_stream *in, pc_error *err) {
    int layers = 0;
    for (const pc_codec *codec; (codec = find_codec(in));) {
        if (++layers > LAYERS_MAX)
            return pc_fail(err, PC_ERR_LIMIT, "it has more than %d layers of compression",
                           LAYERS_MAX);
        if (!add_decoder(in, codec, err))
            return false;
    }
    return true;
}

bool pc_stream_open(pc_stream *in, int fd, pc_error *err) {
    reset(in, fd);
    return add_decoders(in, err);
}

bool pc_stream_open_bytes(pc_stream *in, pc_bytes bytes, pc_error *err) {
    *in = pc_stream_of_plain(bytes);
    return add_decoders(in, err);
}

bool pc_stream_enter_part(pc_stream *in, const pc_codec *codec, uint64_t end, pc_error *err) {
    if (!codec->open)
        return pc_fail(err, PC_ERR_UNSUPPORTED,
                       "a part of it is compressed, and this profconcat was built without the %s "
                       "library",
                       codec->name);
    if (!add_decoder(in, codec, err))
        return false;
    in->decoder->part_end = end;
    return true;
}

bool pc_stream_leave_part(pc_stream *in, pc_error *err) {
    pc_stream part = *in;
    *in = part.decoder->packed;
    reset(&part.decoder->packed, -1);
    pc_stream_close(&part);
    if (part.failure.code)
        *err = part.failure;
    return !part.failure.code;
}
