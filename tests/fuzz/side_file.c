/* A byte for the kind, and then one of the small texts and files around a profile. The linker puts
 * the functions below in the place of those that read and remove files. */
#include "job/input/response_file.h"
#include "job/output/journal.h"
#include "proto/common/merged_marker.h"
#include "proto/connection_file.h"
#include "tests/fuzz/fuzz.h"

#include <errno.h>

static pc_bytes content;

bool __wrap_pc_file_read(const char *path, pc_buffer *out, pc_error *err) {
    (void)path, (void)err;
    pc_bytes copy = fuzz_copy(content);
    pc_buffer_free(out);
    *out = (pc_buffer){(uint8_t *)copy.data, copy.len, copy.len};
    return true;
}

/* The only file that exists is the journal. */
int __wrap_access(const char *path, int mode) {
    (void)mode;
    errno = ENOENT;
    return pc_bytes_ends(pc_bytes_of(path), "journal") ? 0 : -1;
}

bool __wrap_pc_file_sync_parent(const char *path, pc_error *err) {
    (void)path, (void)err;
    return true;
}

bool __wrap_pc_remove_inputs(pc_topology *topology, pc_removal_items *claims, pc_warnings *warnings,
                             pc_error *err) {
    (void)topology, (void)warnings, (void)err;
    for (size_t i = 0; i < claims->len; i++)
        REQUIRE(claims->items[i].path && claims->items[i].host &&
                claims->items[i].disposal < PC_DISPOSALS);
    return true;
}

static void read_origin(void) {
    pc_origin origin, again;
    if (!pc_origin_parse(&origin, content, &fuzz_error) || !origin.is_known)
        return;
    pc_buffer line = {0};
    pc_origin_format(&origin, &line);
    REQUIRE(line.len < PC_ORIGIN_LINE_MAX);
    REQUIRE(pc_origin_parse(&again, pc_buffer_bytes(&line), &fuzz_error));
    REQUIRE(pc_origin_equal(&origin, &again));
    pc_buffer_free(&line);
}

static void read_marker(void) {
    pc_provenance held = {0}, again = {0};
    pc_buffer line = {0};
    if (pc_provenance_parse(&held, content, &fuzz_error) && held.ranks.len) {
        pc_provenance_format(&held, &line);
        REQUIRE(pc_provenance_parse(&again, pc_buffer_bytes(&line), &fuzz_error));
        REQUIRE(again.processes.len == held.processes.len);
        REQUIRE(pc_rankset_size(&again.ranks) == pc_rankset_size(&held.ranks));
    }
    pc_buffer_free(&line);
    pc_provenance_free(&held);
    pc_provenance_free(&again);
}

static void read_connection(void) {
    pc_connection connection, again;
    if (!pc_connection_read(&connection, "connection", &fuzz_error))
        return;
    pc_buffer text = {0};
    pc_connection_format(&connection, &text);
    content = pc_buffer_bytes(&text);
    REQUIRE(pc_connection_read(&again, "connection", &fuzz_error) && again.pid == connection.pid);
    REQUIRE(!pc_connection_check_token(&connection, &fuzz_error) ||
            strcmp(again.token, connection.token) == 0);
    pc_buffer_free(&text);
}

static void read_list(void) {
    pc_texts inputs = {0};
    pc_arena arena = {0};
    pc_response_file_parse(content, &inputs, &arena, &fuzz_error);
    for (size_t i = 0; i < inputs.len; i++)
        REQUIRE(*inputs.items[i]);
    free(inputs.items);
    pc_arena_free(&arena);
}

static void read_journal(void) {
    pc_journal journal = {0};
    pc_journal_open(&journal, "output", NULL, NULL, &fuzz_error);
    pc_journal_free(&journal);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    static void (*const readers[])(void) = {read_origin, read_marker, read_connection, read_list,
                                            read_journal};
    if (!size || data[0] >= PC_COUNT(readers))
        return 0;
    content = (pc_bytes){data + 1, size - 1};
    readers[data[0]]();
    return 0;
}
