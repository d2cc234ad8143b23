#include "daemon/runs/uploads.h"

#include "base/text.h"

#include <inttypes.h>

const pc_upload_kind pc_rank_upload = {"rank", .replaces = true};
const pc_upload_kind pc_profile_upload = {"profile"};
const pc_upload_kind pc_file_upload = {"file", .replaces = true};

bool pc_inflate_within(pc_stream *in, pc_bytes bytes, uint64_t limit, pc_error *err) {
    if (!pc_stream_open_bytes(in, bytes, err))
        return false;
    if (limit == UINT64_MAX || pc_stream_load(in, limit))
        return true;
    return pc_fail(err, PC_ERR_LIMIT,
                   "the body inflates to more than --max-body, %" PRIu64 " bytes", limit);
}

void pc_upload_set_clear(pc_upload_set *contents) {
    pc_partial_sums_destroy(contents->sums);
    pc_strings_free(&contents->places);
    pc_strings_free(&contents->keys);
    pc_upload_precedence_free(&contents->pushed);
    pc_buffer_free(&contents->kept_body);
    free(contents->sizes.items);
    free(contents->key_uses.items);
    *contents = (pc_upload_set){contents->merge_options};
}

static bool open_sums(pc_upload_set *contents, pc_error *err) {
    if (!contents->sums)
        contents->sums = pc_partial_sums_create(contents->merge_options, err);
    return contents->sums;
}

/* Each process of a rank has a slot. An origin that names none has one for its job and child. */
static void add_slot(pc_buffer *out, const pc_origin *origin) {
    uint64_t process = pc_origin_process(origin).id;
    pc_text_add_percent_encoded(out, origin->job);
    pc_buffer_printf(out, ":%" PRIu64, process ? process : origin->is_child ? origin->pid : 0);
}

const char *pc_upload_origin(const pc_upload *upload) {
    bool has_key = upload->kind == PC_UPLOAD_RANK && upload->key;
    return has_key ? strstr(upload->key, PC_ORIGIN_START) : NULL;
}

static pc_bytes slot_of(const pc_upload *upload) {
    pc_bytes key = pc_bytes_of(pc_upload_origin(upload) ? upload->key : "");
    return pc_bytes_split(&key, ' ');
}

bool pc_upload_replaces(const pc_upload *a, const pc_upload *b) {
    return a->kind->replaces && a->kind == b->kind && a->rank == b->rank &&
           pc_bytes_equal(slot_of(a), slot_of(b));
}

static bool read_origin(const pc_upload *upload, pc_reading *reading, pc_error *err) {
    pc_origin *origin = &reading->cached.origin;
    bool is_rank = upload->kind == PC_UPLOAD_RANK;
    const char *stored = pc_upload_origin(upload);
    const char *line = stored ? stored : upload->origin;
    if (line && !origin->is_known && !pc_origin_parse(origin, pc_bytes_of(line), err))
        return false;
    if (!is_rank || !origin->is_known)
        return true;
    origin->rank = upload->rank;
    pc_buffer key = {0};
    add_slot(&key, origin);
    pc_buffer_add_byte(&key, ' ');
    pc_origin_format(origin, &key);
    pc_label_set(reading->key, sizeof reading->key, pc_buffer_bytes(&key));
    bool ok = pc_buffer_finish(&key, err);
    pc_buffer_free(&key);
    return ok;
}

bool pc_upload_set_read(pc_upload_set *contents, const pc_upload *upload, uint64_t limit,
                        pc_reading *reading, pc_error *err) {
    *reading = (pc_reading){0};
    if (upload->kind->is_attachment)
        return true;
    if (!open_sums(contents, err))
        return false;
    const pc_format *format = NULL;
    err->code = PC_OK;
    if (upload->kind->describe &&
        !(format = upload->kind->describe(upload->body, limit, reading, err)))
        return false;
    pc_stream in;
    bool fits = pc_inflate_within(&in, upload->body, limit, err);
    bool ok = fits && pc_partial_sums_read(contents->sums, &in, format, &reading->cached, err);
    if (fits && err->code == PC_ERR_LIMIT) /* a limit of the format, and not of the size */
        err->code = PC_ERR_MALFORMED;
    pc_stream_close(&in);
    return ok && read_origin(upload, reading, err);
}

static uint32_t place_of(pc_upload_set *contents, const pc_upload *upload) {
    pc_bytes slot = slot_of(upload);
    pc_buffer key = {0};
    pc_buffer_printf(&key, "%s %" PRIu32 " %.*s", upload->kind->name, upload->rank,
                     PC_BYTES_ARGS(slot));
    uint32_t place =
        key.failure ? PC_NONE : pc_strings_intern(&contents->places, pc_buffer_bytes(&key));
    pc_buffer_free(&key);
    return place != PC_NONE && PC_EXTEND(contents->sizes, (size_t)place + 1) ? place : PC_NONE;
}

bool pc_upload_set_find(pc_upload_set *contents, const pc_upload *upload, uint64_t *size,
                        pc_cached_dump_state *state, pc_error *err) {
    uint32_t place = place_of(contents, upload);
    if (place == PC_NONE)
        return pc_fail_nomem(err);
    *size = contents->sizes.items[place];
    *state = contents->sums ? pc_partial_sums_file_state(contents->sums, place) : PC_CACHED_ABSENT;
    return true;
}

pc_key_use *pc_upload_set_key(pc_upload_set *contents, const char *key) {
    if (!PC_RESERVE(contents->key_uses, contents->key_uses.len + 1))
        return NULL;
    uint32_t id = pc_strings_intern(&contents->keys, pc_bytes_of(key));
    if (id == contents->key_uses.len)
        contents->key_uses.items[contents->key_uses.len++] = (pc_key_use){PC_NONE};
    return id == PC_NONE ? NULL : &contents->key_uses.items[id];
}

static bool keep_body(pc_upload_set *contents, const pc_upload *upload, pc_error *err) {
    if (!upload->kind->is_kept)
        return true;
    contents->kept_kind = upload->kind;
    pc_buffer_add_bytes(&contents->kept_body, upload->body);
    return pc_buffer_finish(&contents->kept_body, err);
}

/* All but the file itself. */
static void restore(pc_upload_set *contents, const pc_upload *upload, const pc_undo *undo) {
    contents->next_rank = undo->next_rank;
    contents->sizes.items[undo->place] = undo->size;
    pc_upload_precedence_forget(&contents->pushed, undo->place);
    if (undo->key != PC_NONE)
        contents->key_uses.items[undo->key] = undo->key_use;
    if (upload->kind->is_kept) {
        pc_buffer_free(&contents->kept_body);
        contents->kept_kind = NULL;
    }
}

bool pc_upload_set_add(pc_upload_set *contents, const pc_upload *upload, pc_reading *reading,
                       pc_error *err) {
    if (upload->kind->is_attachment)
        return true;
    uint32_t place = place_of(contents, upload);
    bool has_key = upload->key && upload->kind != PC_UPLOAD_RANK;
    pc_key_use *use = has_key ? pc_upload_set_key(contents, upload->key) : NULL;
    if (place == PC_NONE || (has_key && !use))
        return pc_fail_nomem(err);
    reading->undo =
        (pc_undo){place, use ? (uint32_t)(use - contents->key_uses.items) : PC_NONE,
                  contents->next_rank, contents->sizes.items[place], use ? *use : (pc_key_use){0}};
    const char *name = upload->kind->replaces && !pc_upload_origin(upload) ? upload->key : NULL;
    if (!keep_body(contents, upload, err) ||
        !pc_upload_precedence_add(&contents->pushed, contents->sums, place,
                                  (pc_upload_facts){upload->rank, upload->kind == PC_UPLOAD_RANK},
                                  name, &reading->cached, err) ||
        !pc_partial_sums_swap_file(contents->sums, place, &reading->cached, err)) {
        restore(contents, upload, &reading->undo);
        return false;
    }
    if (use)
        *use = (pc_key_use){upload->rank, pc_hash_bytes(upload->body, 0)};
    contents->sizes.items[place] = upload->body.len;
    contents->next_rank = PC_MAX(contents->next_rank, upload->rank + 1);
    reading->undo.is_added = true;
    return true;
}

void pc_upload_set_take_back(pc_upload_set *contents, const pc_upload *upload,
                             pc_reading *reading) {
    if (!reading->undo.is_added)
        return;
    pc_partial_sums_swap_file(contents->sums, reading->undo.place, &reading->cached,
                              &(pc_error){0});
    restore(contents, upload, &reading->undo);
    reading->undo.is_added = false;
}

/* Decides which uploads count. It sets `*more` to NULL if they take its place. */
static bool arrange(pc_upload_set *contents, const pc_profile **more, pc_error *err) {
    if (!open_sums(contents, err))
        return false;
    return pc_upload_precedence_arrange(&contents->pushed, contents->sums, contents->merge_options,
                                        more, err);
}

pc_snapshot *pc_upload_set_sum(pc_upload_set *contents, const pc_profile *more, pc_error *err) {
    if (!arrange(contents, &more, err) ||
        !pc_partial_sums_set_subtotal(contents->sums, 0, more, err))
        return NULL;
    pc_profile sum;
    pc_snapshot *snapshot =
        pc_partial_sums_sum(contents->sums, &sum, err) ? pc_snapshot_create(&sum, err) : NULL;
    pc_profile_free(&sum);
    if (snapshot && contents->kept_kind && contents->kept_kind->summarize)
        contents->kept_kind->summarize(pc_buffer_bytes(&contents->kept_body), &snapshot->summary);
    return snapshot;
}

/* Whether the kept upload is the only one, and can be read again. */
static bool can_read_whole(const pc_upload_set *contents) {
    size_t count = 0;
    for (size_t place = 0; place < contents->sizes.len; place++)
        count += contents->sizes.items[place] > 0;
    return count == 1 && contents->kept_kind && contents->kept_kind->read_whole;
}

pc_snapshot *pc_upload_set_detail(pc_upload_set *contents, unsigned keep, const pc_profile *more,
                                  pc_error *err) {
    unsigned merge_keep = keep & ~(unsigned)PC_KEEP_WHOLE_SERIES;
    if (keep & PC_KEEP_WHOLE_SERIES && !more && can_read_whole(contents)) {
        pc_merge_options merge_options = *contents->merge_options;
        merge_options.keep |= merge_keep;
        pc_upload kept = {contents->kept_kind, .body = pc_buffer_bytes(&contents->kept_body)};
        return kept.kind->read_whole(&kept, &merge_options, err);
    }
    if (!merge_keep || !arrange(contents, &more, err))
        return NULL;
    pc_profile sum;
    bool ok = pc_partial_sums_detail(contents->sums, merge_keep, more, NULL, &sum, err);
    pc_snapshot *snapshot = ok ? pc_snapshot_create(&sum, err) : NULL;
    pc_profile_free(&sum);
    return snapshot;
}
