/* Apart from stream.c, so that the writers, which read only plain bytes, link no codec. */
#include "proto/io/compress/decoder.h"

#include <stdlib.h>

enum { MAGIC_MAX = 4, LAYERS_MAX = 3 };

static const pc_codec *const codecs[] = {&pc_codec_gzip, &pc_codec_zstd, &pc_codec_lz4};

static void reset(pc_stream *in, int fd) {
    *in = (pc_stream){.fd = fd};
    in->at = in->end = pc_buffer_bytes(&in->window).data;
}

static pc_origin origin_in_header(pc_stream *in) {
    enum { HEADER_SIZE = 10 };
    pc_origin origin = {0};
    if (pc_bytes_starts(pc_stream_window(in), "\x1F\x8B\x08\x10") && /* with just a comment */
        (pc_stream_fill(in, PC_ORIGIN_LINE_MAX) || pc_stream_available(in) > HEADER_SIZE)) {
        pc_bytes rest = pc_bytes_slice(pc_stream_window(in), HEADER_SIZE, pc_stream_available(in));
        pc_error someone_elses;
        pc_origin_parse(&origin, pc_bytes_split(&rest, 0), &someone_elses);
    }
    return origin;
}

const pc_origin *pc_stream_origin(const pc_stream *in) {
    return in->decoder && in->decoder->origin.is_known ? &in->decoder->origin : NULL;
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
    pc_origin origin = origin_in_header(in);
    *d = (pc_decoder){.codec = codec, .origin = origin, .state = codec->open(err), .packed = *in};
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
