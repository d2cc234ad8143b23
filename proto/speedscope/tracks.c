#include "proto/speedscope/tracks.h"

#include "proto/common/event_stack.h"

/* One track being read. */
typedef struct {
    pc_tracks *all;
    pc_json *json;
    pc_track track;
    uint32_t type; /* a string */
    bool has_samples, has_weights, has_events;
    size_t samples, weights, events;
    /* Whichever of the two lists comes first waits for the other. */
    pc_ids waiting_paths;
    PC_VECTOR(pc_value) waiting_weights;
    pc_ids stack; /* the paths of the latest sample */
    pc_event_stack calls;
} reader;

void pc_tracks_free(pc_tracks *tracks) {
    for (size_t i = 0; i < tracks->tracks.len; i++)
        pc_sample_times_free(&tracks->tracks.items[i].times);
    free(tracks->tracks.items);
    PC_KEYS_FREE(tracks->paths);
    free(tracks->weights.items);
    free(tracks->timeline.items);
}

static uint32_t path_of(pc_tracks *all, uint32_t parent, uint32_t index) {
    pc_node key = {parent, index};
    uint32_t path =
        PC_RESERVE(all->weights, all->paths.len + 1) ? PC_INTERN(all->paths, &key) : PC_NONE;
    return pc_json_allocated(all->json, path != PC_NONE && PC_EXTEND(all->weights, all->paths.len))
               ? path
               : PC_NONE;
}

static bool read_index(reader *r, uint32_t *index) {
    int64_t number;
    if (!pc_json_integer(r->json, "a frame's index", &number))
        return false;
    if (number < 0 || number >= PC_NONE - 1)
        return pc_json_fail(r->json, PC_ERR_MALFORMED, "there is no frame %lld", (long long)number);
    *index = (uint32_t)number;
    if (*index >= r->all->frames_needed) {
        r->all->frames_needed = *index + 1;
        r->all->highest_index_offset = r->json->offset;
    }
    return true;
}

static bool fail_too_large(reader *r) {
    pc_error cause;
    return pc_fail_too_large(&cause) || pc_json_fail(r->json, cause.code, "%s", cause.text);
}

static bool read_amount(reader *r, const char *what, pc_value *amount) {
    pc_bytes spelling;
    if (!pc_json_number(r->json, what, &spelling))
        return false;
    /* Nanoseconds since 1970 are beyond PC_VALUE_LIMIT at this scale, but have few decimals. */
    return pc_value_parse(spelling, PC_TRACK_ONE, amount) ||
           (pc_value_parse(spelling, PC_ONE, amount) &&
            !__builtin_mul_overflow(*amount, PC_TRACK_ONE / PC_ONE, amount)) ||
           fail_too_large(r);
}

static bool add_weight(reader *r, uint32_t path, pc_value from, pc_value weight) {
    pc_tracks *all = r->all;
    if (__builtin_add_overflow(all->weights.items[path], weight, &all->weights.items[path]))
        return fail_too_large(r);
    if (all->keeps_times &&
        !pc_json_allocated(r->json, pc_sample_times_add(&r->track.times, path, from, weight)))
        return false;
    return !all->keeps_timeline || !weight ||
           pc_json_allocated(r->json, PC_PUSH(all->timeline, (pc_sample){weight, path}));
}

/* Samples */

static bool read_stack(reader *r, uint32_t *path) {
    pc_ids *stack = &r->stack;
    *path = r->track.root;
    pc_json_enter_array(r->json, "a sample");
    uint32_t index;
    for (size_t depth = 0; pc_json_next_item(r->json) && read_index(r, &index); depth++) {
        if (depth < stack->len && r->all->paths.items[stack->items[depth]].frame == index) {
            *path = stack->items[depth];
            continue;
        }
        stack->len = depth;
        *path = path_of(r->all, *path, index);
        pc_json_allocated(r->json, PC_PUSH(*stack, *path));
    }
    return !r->json->failed;
}

static void read_samples(reader *r) {
    pc_json_enter_array(r->json, "samples");
    for (uint32_t path; pc_json_next_item(r->json) && read_stack(r, &path); r->samples++) {
        if (!r->has_weights)
            pc_json_allocated(r->json, PC_PUSH(r->waiting_paths, path));
        else if (r->samples < r->waiting_weights.len)
            add_weight(r, path, r->track.times.end, r->waiting_weights.items[r->samples]);
    }
}

static void read_weights(reader *r) {
    pc_json_enter_array(r->json, "weights");
    for (pc_value weight; pc_json_next_item(r->json) && read_amount(r, "a weight", &weight);
         r->weights++) {
        if (weight < 0)
            pc_json_set_error(r->json, PC_ERR_MALFORMED, "a weight is negative");
        else if (!r->has_samples)
            pc_json_allocated(r->json, PC_PUSH(r->waiting_weights, weight));
        else if (r->weights < r->waiting_paths.len)
            add_weight(r, r->waiting_paths.items[r->weights], r->track.times.end, weight);
    }
}

/* Events */

typedef struct {
    pc_value at;
    uint32_t index;
    bool has_time, opens, closes;
} event;

static bool read_event(reader *r, event *e) {
    pc_json *json = r->json;
    *e = (event){.index = PC_NONE};
    pc_json_enter_object(json, "an event");
    uint64_t offset = json->offset;
    for (pc_bytes text; pc_json_next_key(json, &text);) {
        if (pc_bytes_is(text, "at")) {
            e->has_time = read_amount(r, "an event's time", &e->at);
        } else if (pc_bytes_is(text, "frame")) {
            read_index(r, &e->index);
        } else if (!pc_bytes_is(text, "type")) {
            pc_json_skip(json);
        } else if (pc_json_string(json, "an event's type", &text)) {
            e->opens = pc_bytes_is(text, "O");
            e->closes = pc_bytes_is(text, "C");
        }
    }
    json->offset = offset;
    return (!json->failed && e->has_time && e->index != PC_NONE && (e->opens || e->closes)) ||
           pc_json_fail(json, PC_ERR_MALFORMED,
                        "an event needs `at`, `frame` and a `type` of O or C");
}

static uint32_t find_child(void *state, uint32_t parent, uint32_t index) {
    return path_of(((reader *)state)->all, parent, index);
}

static bool add_time(void *state, const pc_open_call *call, pc_value from, pc_value to) {
    pc_value elapsed;
    pc_value since_start;
    if (__builtin_sub_overflow(to, from, &elapsed) ||
        __builtin_sub_overflow(from, ((reader *)state)->track.start, &since_start))
        return fail_too_large(state);
    return add_weight(state, call->path, since_start, elapsed);
}

static const pc_event_handlers handlers = {find_child, add_time};

static bool apply_event(reader *r, event e) {
    const pc_open_call *top = pc_event_stack_top(&r->calls);
    if (r->events && e.at < r->calls.now)
        return pc_json_fail(r->json, PC_ERR_MALFORMED, "an event is earlier than the one before");
    if (e.closes && (!top || top->frame != e.index))
        return pc_json_fail(r->json, PC_ERR_MALFORMED,
                            "an event closes frame %u, which is not the innermost open one",
                            e.index);
    r->track.start = r->events ? r->track.start : e.at;
    bool ok = e.opens ? pc_event_stack_begin(&r->calls, e.at, e.index, PC_OPEN_ENDED)
                      : pc_event_stack_end(&r->calls, e.at);
    r->json->failed |= !ok;
    return ok;
}

static void read_events(reader *r) {
    pc_json_enter_array(r->json, "events");
    for (event e; pc_json_next_item(r->json) && read_event(r, &e) && apply_event(r, e);)
        r->events++;
}

/* Tracks */

static void read_list(reader *r, bool *was_read, void (*read)(reader *)) {
    if (*was_read)
        pc_json_set_error(r->json, PC_ERR_MALFORMED, "a profile has one of its lists twice");
    read(r);
    *was_read = true;
}

static void read_member(reader *r, pc_bytes key) {
    pc_json *json = r->json;
    if (pc_json_take_null(json) || json->failed)
        return;
    if (pc_bytes_is(key, "samples"))
        read_list(r, &r->has_samples, read_samples);
    else if (pc_bytes_is(key, "weights"))
        read_list(r, &r->has_weights, read_weights);
    else if (pc_bytes_is(key, "events"))
        read_list(r, &r->has_events, read_events);
    else if (pc_bytes_is(key, "type"))
        pc_json_intern(json, "a profile's type", &r->all->dictionary->strings, &r->type);
    else if (pc_bytes_is(key, "name"))
        pc_json_intern(json, "a profile's name", &r->all->dictionary->strings, &r->track.name);
    else if (pc_bytes_is(key, "unit"))
        pc_json_intern(json, "a profile's unit", &r->all->dictionary->strings, &r->track.unit);
    else
        pc_json_skip(json);
}

static bool check_track(reader *r) {
    pc_bytes type = pc_dictionary_text(r->all->dictionary, r->type);
    r->json->offset = r->track.offset;
    r->track.is_left_open = r->calls.open.len > 0;
    if (r->samples != r->weights)
        return pc_json_fail(r->json, PC_ERR_MALFORMED,
                            "a profile's lists differ in length: samples %zu, weights %zu",
                            r->samples, r->weights);
    return (pc_bytes_is(type, "sampled") && r->has_samples && !r->events) ||
           (pc_bytes_is(type, "evented") && r->has_events && !r->samples) ||
           pc_json_fail(r->json, PC_ERR_MALFORMED,
                        "a profile must have the type `sampled` and samples, or the type `evented` "
                        "and events");
}

static void read_track(pc_tracks *all) {
    reader r = {.all = all, .json = all->json};
    if (!pc_json_enter_object(r.json, "a profile"))
        return;
    r.track.offset = r.json->offset;
    r.track.timeline_start = all->timeline.len;
    r.track.root = path_of(all, PC_NONE, (uint32_t)all->tracks.len);
    r.calls = (pc_event_stack){&handlers, &r, r.json->err, r.track.root};
    for (pc_bytes key; pc_json_next_key(r.json, &key);)
        read_member(&r, key);
    r.track.is_whole = !r.json->failed && check_track(&r);
    r.track.end = (uint32_t)all->paths.len;
    r.track.timeline_end = all->timeline.len;
    if (!pc_json_allocated(r.json, PC_PUSH(all->tracks, r.track)))
        pc_sample_times_free(&r.track.times);
    free(r.waiting_paths.items);
    free(r.waiting_weights.items);
    free(r.stack.items);
    free(r.calls.open.items);
}

bool pc_tracks_read(pc_tracks *tracks) {
    pc_json_enter_array(tracks->json, "profiles");
    while (pc_json_next_item(tracks->json))
        read_track(tracks);
    return !tracks->json->failed;
}
