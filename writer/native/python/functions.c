#include "writer/native/python/functions.h"

#include <stdatomic.h>

enum { UNITS = 1 << PC_PYTHON_FUNCTION_BITS, BUCKETS = 1 << 14, NO_ROOM = 0 };

/* The name and the file follow it, in further units. An id is a place in `records`. */
typedef struct {
    uint32_t next_in_bucket, name_len, file_len;
    int first_line;
} record;

/* Pages that are never touched take no memory. */
static record records[UNITS];
static _Atomic uint32_t used = 1;
static _Atomic uint32_t buckets[BUCKETS];

pc_python_function pc_python_function_of(uint32_t id) {
    if (id == NO_ROOM)
        return (pc_python_function){pc_bytes_of("[many Python functions]"), pc_bytes_of("")};
    const record *head = &records[id];
    const uint8_t *text = (const uint8_t *)(head + 1);
    return (pc_python_function){
        {text, head->name_len}, {text + head->name_len, head->file_len}, head->first_line};
}

static uint32_t add_to_hash(uint32_t hash, pc_bytes text) {
    for (size_t i = 0; i < text.len; i++)
        hash = hash * 33 + text.data[i];
    return hash;
}

/* Two threads may add the same function at once. The dump joins them by name. */
uint32_t pc_python_function_id(pc_python_function function) {
    uint32_t hash = add_to_hash(add_to_hash(function.first_line, function.name), function.file);
    _Atomic uint32_t *bucket = &buckets[hash % BUCKETS];
    for (uint32_t id = *bucket; id; id = records[id].next_in_bucket) {
        pc_python_function known = pc_python_function_of(id);
        if (known.first_line == function.first_line && pc_bytes_equal(known.name, function.name) &&
            pc_bytes_equal(known.file, function.file))
            return id;
    }
    uint32_t units = 2 + (function.name.len + function.file.len) / sizeof(record);
    uint32_t id = used < UNITS ? atomic_fetch_add(&used, units) : UNITS;
    if (id + units > UNITS)
        return NO_ROOM;
    record *head = &records[id];
    *head = (record){0, function.name.len, function.file.len, function.first_line};
    memcpy(head + 1, function.name.data, function.name.len);
    memcpy((uint8_t *)(head + 1) + function.name.len, function.file.data, function.file.len);
    while (!atomic_compare_exchange_weak(bucket, &head->next_in_bucket, id))
        continue;
    return id;
}
