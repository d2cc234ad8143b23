/* memray's captures, in formats 11 to 13, as 64-bit little-endian machines write them. */
#include "merge/annotations.h"
#include "proto/common/trailing_data.h"
#include "proto/memray/records.h"

#include <inttypes.h>

enum { FIRST_VERSION = 11, LAST_VERSION = 13 };
enum { SYSTEM_MALLOC = 3 }; /* of Python's allocators, the one that hides nothing */

/* Milliseconds since 1970 up to the year 10000. */
#define TIME_MAX ((int64_t)253402300800000)

static const char magic[] = "memray";

static bool sniff(pc_bytes head) {
    return head.len >= sizeof magic && memcmp(head.data, magic, sizeof magic) == 0;
}

/* Format 13 says where the standard library and the installed packages are, and gives sys.path. */
static bool read_paths(pc_fields *f) {
    pc_builder *dump = f->capture->dump;
    pc_bytes path = pc_field_text(f);
    bool ok = true;
    do {
        ok = !path.len || pc_builder_note(dump, PC_ROOT, PC_NOTE_LIBRARY_PREFIX, path, 0, PC_SUM,
                                          PC_ONE, f->err);
    } while (ok && (path = pc_field_text(f)).len);
    for (pc_value place = 0; ok && (path = pc_field_text(f)).len; place += PC_ONE)
        ok = pc_builder_note(dump, PC_ROOT, PC_NOTE_SEARCH_PATH, path, 0, PC_LEAST, place, f->err);
    return ok;
}

static bool read_header(pc_fields *f) {
    pc_capture_header *header = &f->capture->header;
    pc_field_bytes(f, sizeof magic);
    header->version = (uint32_t)pc_field_fixed(f, 4);
    if (!f->is_short && (header->version < FIRST_VERSION || header->version > LAST_VERSION))
        return pc_fail(f->err, PC_ERR_UNSUPPORTED,
                       "memray format version %" PRIu32 " is not supported (%d to %d are); convert "
                       "it with profconcat-memray-export, under the memray that wrote it",
                       header->version, FIRST_VERSION, LAST_VERSION);
    header->python = header->version > 11 ? (uint32_t)pc_field_fixed(f, 4) : 0;
    header->native = pc_field_byte(f);
    uint8_t kind = pc_field_byte(f);
    header->aggregated = kind == 1;
    pc_field_bytes(f, 16); /* counts of records and frames, which are often 0 */
    header->start_ms = (int64_t)pc_field_fixed(f, 8);
    header->end_ms = (int64_t)pc_field_fixed(f, 8);
    header->command = pc_field_string(f);
    pc_field_bytes(f, 4); /* the process id */
    header->main_thread = pc_field_fixed(f, 8);
    header->skipped = pc_field_fixed(f, 8);
    bool has_pools = pc_field_byte(f) != SYSTEM_MALLOC;
    header->hides_objects = !pc_field_byte(f) && has_pools;
    if (header->version > 11)
        pc_field_byte(f); /* whether it tracks objects */
    if (header->version > 12 && !read_paths(f))
        return false;
    if (f->is_short)
        return pc_fail_at(f->err, PC_ERR_TRUNCATED, f->in->end_offset,
                          "file ends in the memray header");
    if (kind > 1 || (uint64_t)header->start_ms > TIME_MAX || (uint64_t)header->end_ms > TIME_MAX)
        return pc_fail_at(f->err, PC_ERR_MALFORMED, 0, "damaged memray header");
    return header->command != PC_NONE || pc_fail_nomem(f->err);
}

static bool read_records(pc_fields *f) {
    pc_capture *capture = f->capture;
    /* Until a record names a thread, it is memray's "none". */
    if (!pc_capture_switch_thread(capture, 0))
        return pc_fail_nomem(f->err);
    pc_record_result result =
        capture->header.aggregated ? pc_memray_read_aggregated(f) : pc_memray_read_events(f);
    if (result == PC_RECORD_CUT) {
        capture->dump->partial = true;
        pc_error_set_at(&capture->dump->remark, PC_ERR_TRUNCATED, f->record_at,
                        "the capture is cut off, as when its process is killed or still runs");
    } else if (result == PC_RECORD_LAST && pc_trailing_data_skip_padding(f->in)) {
        pc_trailing_data_leave_out(capture->dump, pc_stream_offset(f->in));
    }
    return result != PC_RECORD_FAILED;
}

static bool read_capture(pc_stream *in, const pc_read_options *options, pc_builder *dump,
                         pc_error *err) {
    pc_capture *capture = calloc(1, sizeof *capture);
    if (!capture)
        return pc_fail_nomem(err);
    capture->dump = dump;
    capture->options = options;
    pc_fields fields = {.in = in, .capture = capture, .err = err};
    bool ok = read_header(&fields) && read_records(&fields) && pc_capture_convert(capture, err);
    pc_capture_free(capture);
    free(capture);
    return ok;
}

const pc_format pc_format_memray = {.name = "memray", .sniff = sniff, .read = read_capture};
