/* The body of a .pcprof file, without its gzip. Its checksum is put right, so that whatever the
 * decoder accepts goes on to the merge and the writers. */
#include "proto/pcprof/pcprof.h"
#include "tests/fuzz/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    static const char key[] = "\xA8"
                              "checksum";
    pc_bytes rest = {data, size};
    pc_buffer file = {0};
    for (const uint8_t *at; (at = memmem(rest.data, rest.len, key, strlen(key)));) {
        pc_bytes covered = pc_bytes_slice(rest, 0, (size_t)(at - rest.data));
        pc_unpacker old = {.rest = pc_bytes_slice(rest, covered.len + strlen(key), rest.len)};
        pc_unpack_uint(&old);
        rest = old.rest;
        pc_buffer_add_bytes(&file, covered);
        pc_buffer_add_text(&file, key);
        pc_pack_uint(&file, pc_pcprof_checksum(covered));
    }
    pc_buffer_add_bytes(&file, rest);
    pc_bytes exact = fuzz_copy(pc_buffer_bytes(&file));
    pc_buffer_free(&file);
    fuzz_file("pcprof", exact);
    free((void *)exact.data);
    return 0;
}
