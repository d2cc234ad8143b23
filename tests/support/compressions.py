"""gzip, zstd and LZ4 forms of some bytes, and frames that no compressor would write."""

import gzip
import struct

import support

ZSTD_BLOCK = 128 << 10


def zstd(data, *options):
    return support.execute([support.tool("zstd"), "-c", *options], stdin=data, text=False).stdout


def lz4(data, step=100):
    """A frame of small stored blocks, so that a cut one still yields some."""
    parts = [data[at : at + step] for at in range(0, len(data), step)]
    blocks = b"".join(struct.pack("<I", 1 << 31 | len(part)) + part for part in parts)
    return b"\x04\x22\x4d\x18\x60\x40\x82" + blocks + bytes(4)


def zstd_run(head, byte=b"\0", count=0, tail=b"", window_log=20):
    """A frame of `head`, about `count` times `byte`, and `tail`. The run takes 4 bytes a block."""

    def block(kind, size, content, last=False):
        return (size << 3 | kind << 1 | last).to_bytes(3, "little") + content

    run = block(1, ZSTD_BLOCK, byte) * (count // ZSTD_BLOCK)
    header = b"\x28\xb5\x2f\xfd\0" + bytes([window_log - 10 << 3])
    return header + block(0, len(head), head) + run + block(0, len(tail), tail, last=True)


FORMS = {"plain": bytes, "gzip": gzip.compress, "zstd": zstd, "lz4": lz4}
