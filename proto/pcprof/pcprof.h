/* Encodes and decodes the body of a .pcprof file, which is also what the reduction tree sends.
 * docs/pcprof.md specifies it. */
#pragma once

#include "merge/profile.h"
#include "proto/io/msgpack.h"

#define PC_PCPROF_NAME "profconcat"
enum {
    PC_PCPROF_VERSION = 1,
    PC_PCPROF_METRICS_MAX = 4096,
    PC_PCPROF_KEYS = 14,
    PC_PCPROF_VALUES_KEYS = 5,
    PC_PCPROF_ROW_KEYS = 11
};

/* Adds the body to `out`, which has no drain. Only a sorted profile gives reproducible bytes. */
void pc_pcprof_encode(const pc_profile *profile, pc_buffer *out);
/* Takes a body off `in` into the zeroed `profile`, which the caller frees either way. Keys in it
 * may repeat, so it is fit only to be merged into another profile. */
bool pc_pcprof_decode(pc_unpacker *in, pc_profile *profile, pc_error *err);
/* Takes the keys that say what a body is, as far as its set of ranks. */
bool pc_pcprof_decode_head(pc_unpacker *in, pc_rankset *ranks, pc_error *err);
uint32_t pc_pcprof_checksum(pc_bytes bytes);
