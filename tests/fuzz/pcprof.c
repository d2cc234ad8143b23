/* The body of a .pcprof file, without its gzip. Its checksums are put right, so that whatever the
 * decoder accepts goes on to the merge and the writers. */
#include "proto/pcprof/pcprof.h"
#include "tests/fuzz/fuzz.h"

/* Moves `rest` up to `end` into `file`, and puts `checksum` in place of the number that follows. */
static void replace_number(pc_bytes *rest, const uint8_t *end, uint32_t checksum, pc_buffer *file) {
    size_t len = (size_t)(end - rest->data);
    pc_unpacker old = {.rest = pc_bytes_slice(*rest, len, rest->len)};
    pc_unpack_uint(&old);
    pc_buffer_add(file, rest->data, len);
    pc_pack_uint(file, checksum);
    *rest = old.rest;
}

static bool mend_body(pc_bytes *rest, pc_buffer *file) {
    static const char key[] = "\xA8"
                              "checksum";
    pc_unpacker in = {.rest = *rest};
    pc_rankset ranks = {0};
    size_t summary_len;
    bool has_head = pc_pcprof_decode_head(&in, &ranks, &summary_len, &(pc_error){0});
    pc_rankset_free(&ranks);
    if (!has_head)
        return false;
    pc_unpack_skip(&in);
    const uint8_t *end =
        summary_len ? in.rest.data : memmem(rest->data, rest->len, key, strlen(key));
    if (!end)
        return false;
    uint32_t checksum = pc_pcprof_checksum(0, (pc_bytes){rest->data, (size_t)(end - rest->data)});
    replace_number(rest, summary_len ? end : end + strlen(key), checksum, file);
    if (!summary_len)
        return true;
    in = (pc_unpacker){.rest = *rest};
    checksum = 0;
    for (end = rest->data; !in.failure; end = in.failure ? end : in.rest.data)
        checksum = pc_pcprof_checksum(checksum, pc_unpack_bytes(&in));
    if (end > rest->data)
        replace_number(rest, end, checksum, file);
    size_t size_len = PC_MIN(rest->len, PC_PCPROF_SIZE_LEN);
    pc_buffer_add(file, rest->data, size_len);
    *rest = pc_bytes_slice(*rest, size_len, rest->len);
    return true;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    pc_bytes rest = {data, size};
    pc_buffer file = {0};
    while (mend_body(&rest, &file))
        continue;
    pc_buffer_add_bytes(&file, rest);
    pc_bytes exact = fuzz_copy(pc_buffer_bytes(&file));
    pc_buffer_free(&file);
    fuzz_file("pcprof", exact);
    free((void *)exact.data);
    return 0;
}
