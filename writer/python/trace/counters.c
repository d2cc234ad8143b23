#include "writer/python/trace/counters.h"

#include "base/intern.h"
#include "proto/pstats/regions.h"
#include "writer/common/tsc_clock.h"
#include "writer/python/trace/snapshot_lock.h"

typedef struct {
    pc_bytes key;
    pc_value value;
    int64_t clocks, since; /* their time since then is not in `value` yet */
} counter;

static pc_strings keys;
static PC_VECTOR(counter) counters; /* by the id of the key */

static pc_value value_at(const counter *counted, int64_t now) {
    return counted->value + (pc_value)counted->clocks * (now - counted->since);
}

bool pc_counters_add(pc_bytes key, pc_value amount, int clocks) {
    uint32_t id = pc_strings_intern(&keys, key);
    if (id != PC_NONE && id >= counters.len) {
        pc_lock_layout();
        while (counters.len < keys.len && PC_PUSH(counters, (counter){keys.items[counters.len]}))
            continue;
        pc_unlock_layout();
    }
    if (id >= counters.len)
        return false;
    counter *found = &counters.items[id];
    int64_t now = clocks ? pc_tsc_clock_exact() : found->since;
    pc_value value = value_at(found, now);
    if (pc_value_abs(value) < PC_VALUE_LIMIT) /* past it, it stays there, and readers say so */
        value += amount;
    pc_lock_counts();
    found->since = now; /* first, so that an urgent read counts no time twice */
    atomic_signal_fence(memory_order_release);
    found->value = value;
    found->clocks += clocks;
    pc_unlock_counts();
    return true;
}

void pc_counters_clear(void) {
    pc_lock_layout();
    int64_t now = pc_tsc_clock_exact();
    for (size_t i = 0; i < counters.len; i++) {
        counters.items[i].value = 0;
        counters.items[i].since = now;
    }
    pc_unlock_layout();
}

void pc_counters_write(pc_buffer *out) {
    int64_t now = pc_tsc_clock_exact();
    for (size_t i = 0; i < counters.len; i++) {
        pc_value value = value_at(&counters.items[i], now);
        if (!value)
            continue;
        pc_buffer_add_text(out, PC_REGION_START);
        pc_value_format(out, value, PC_ONE);
        pc_buffer_add_byte(out, '\t');
        pc_buffer_add_bytes(out, counters.items[i].key);
    }
}
