/* Reads the records of samples. Each tells a thread's stack by how it differs from the last. */
#include "proto/pprof/wire.h"
#include "proto/tachyon/tachyon.h"

#include <inttypes.h>

enum { REPEAT, FULL, SHARE_CALLERS, POP_AND_PUSH };
enum { STATUS_MAIN_THREAD = 1 << 5 };

void pc_tachyon_samples_free(pc_tachyon_samples *samples) {
    PC_KEYS_FREE(samples->stacks);
    PC_KEYS_FREE(samples->thread_keys);
    free(samples->threads.items);
    free(samples->units.items);
    pc_sample_table_free(&samples->table);
    free(samples->frames.items);
}

bool pc_tachyon_take_number(pc_stream *in, const char *what, uint64_t *number, pc_error *err) {
    bool has_longest = pc_stream_fill(in, PC_VARINT_MAX);
    pc_bytes rest = pc_stream_window(in);
    if (pc_wire_take_varint(&rest, number)) {
        in->at = rest.data;
        return true;
    }
    if (has_longest)
        return pc_fail_at(err, PC_ERR_MALFORMED, pc_stream_offset(in), "damaged %s", what);
    pc_stream_set_cut(in, pc_stream_available(in) + 1, what, err);
    return false;
}

static bool take_number(pc_tachyon_samples *s, uint64_t *number, pc_error *err) {
    return pc_tachyon_take_number(s->in, "a sample", number, err);
}

static bool fail_damaged(const pc_tachyon_samples *s, const char *cause, pc_error *err) {
    return pc_fail(err, PC_ERR_MALFORMED, "sample %" PRIu64 " is damaged: %s", s->count + 1, cause);
}

static uint32_t child_of(pc_tachyon_samples *s, uint32_t stack, uint32_t frame) {
    pc_node key = {stack, frame};
    return PC_INTERN(s->stacks, &key);
}

static uint32_t find_thread(pc_tachyon_samples *s, pc_tachyon_thread_key key) {
    uint32_t id = PC_INTERN(s->thread_keys, &key);
    if (id != s->threads.len)
        return id;
    pc_tachyon_thread thread = {.stack = s->splits_threads ? child_of(s, PC_ROOT, id) : PC_ROOT};
    pc_unit unit = {
        .thread = (int64_t)(key.id & INT64_MAX), .stack = PC_NONE, .peer = -1, .tag = -1};
    bool ok = thread.stack != PC_NONE && PC_PUSH(s->threads, thread) && PC_PUSH(s->units, unit);
    return ok ? id : PC_NONE;
}

static bool read_time(pc_tachyon_samples *s, uint32_t id, pc_error *err) {
    uint64_t elapsed;
    pc_bytes status;
    if (!take_number(s, &elapsed, err) || !pc_stream_take(s->in, 1, "a sample", &status, err))
        return false;
    /* The writer subtracts without a sign, so a step back comes as a sum that wraps. */
    s->threads.items[id].time += elapsed;
    s->units.items[id].flags |= status.data[0] & STATUS_MAIN_THREAD ? PC_UNIT_MAIN : 0U;
    return true;
}

static bool pop_frames(pc_tachyon_samples *s, pc_tachyon_thread *thread, uint8_t kind,
                       pc_error *err) {
    uint64_t number = 0;
    if (kind != FULL && !take_number(s, &number, err))
        return false;
    if (number > thread->depth)
        return fail_damaged(s, "it refers to more frames than the last one had", err);
    uint64_t kept = kind == POP_AND_PUSH ? thread->depth - number : number;
    for (; thread->depth > kept; thread->depth--)
        thread->stack = s->stacks.items[thread->stack].parent;
    return true;
}

static bool push_frames(pc_tachyon_samples *s, pc_tachyon_thread *thread, pc_error *err) {
    enum { DEPTH_MAX = 1 << 20 };
    uint64_t count;
    if (!take_number(s, &count, err))
        return false;
    if (count > DEPTH_MAX - thread->depth)
        return fail_damaged(s, "its stack is too deep", err);
    for (uint64_t frame; s->frames.len < count;) {
        if (!take_number(s, &frame, err))
            return false;
        if (!PC_PUSH(s->frames, (uint32_t)PC_MIN(frame, PC_NONE)))
            return pc_fail_nomem(err);
    }
    for (; s->frames.len; thread->depth++) {
        thread->stack = child_of(s, thread->stack, s->frames.items[--s->frames.len]);
        if (thread->stack == PC_NONE)
            return pc_fail_nomem(err);
    }
    return true;
}

static bool add_sample(pc_tachyon_samples *s, uint32_t id, pc_error *err) {
    enum { MICROSECOND = 1000 };
    const pc_tachyon_thread *thread = &s->threads.items[id];
    pc_sample_key key = {.thread = id, .stack = thread->stack};
    key.is_timed = thread->time <= PC_SAMPLE_TIME_MAX / MICROSECOND;
    key.time = key.is_timed ? (int64_t)thread->time * MICROSECOND : 0;
    s->count++;
    return pc_sample_table_add(&s->table, key, 1) || pc_fail_nomem(err);
}

static bool read_repeats(pc_tachyon_samples *s, uint32_t id, uint64_t most, pc_error *err) {
    uint64_t count;
    if (!take_number(s, &count, err))
        return false;
    if (count > most)
        return fail_damaged(s, "it repeats more often than the file has samples", err);
    for (; count; count--)
        if (!read_time(s, id, err) || !add_sample(s, id, err))
            return false;
    return true;
}

static bool read_record(pc_tachyon_samples *s, uint64_t most, pc_error *err) {
    enum { THREAD = 0, INTERPRETER = 8, KIND = 12, SIZE };
    pc_bytes head;
    if (!pc_stream_take(s->in, SIZE, "a sample", &head, err))
        return false;
    pc_tachyon_thread_key key = {
        pc_tachyon_load(head.data + THREAD, sizeof(uint64_t), s->is_big_endian),
        pc_tachyon_load(head.data + INTERPRETER, sizeof(uint32_t), s->is_big_endian)};
    uint8_t kind = head.data[KIND];
    if (kind > POP_AND_PUSH)
        return fail_damaged(s, "it is of no known kind", err);
    uint32_t id = find_thread(s, key);
    if (id == PC_NONE)
        return pc_fail_nomem(err);
    if (kind == REPEAT)
        return read_repeats(s, id, most, err);
    pc_tachyon_thread *thread = &s->threads.items[id];
    return read_time(s, id, err) && pop_frames(s, thread, kind, err) &&
           push_frames(s, thread, err) && add_sample(s, id, err);
}

bool pc_tachyon_samples_read(pc_tachyon_samples *samples, uint64_t count, pc_error *err) {
    if (child_of(samples, PC_NONE, PC_NONE) == PC_NONE)
        return pc_fail_nomem(err);
    while (samples->count < count)
        if (!read_record(samples, count - samples->count, err))
            return false;
    return true;
}
