#include "writer/python/trace/counters.h"

#include "base/intern.h"
#include "proto/pstats/regions.h"
#include "writer/common/tsc_clock.h"
#include "writer/python/trace/snapshot_lock.h"

typedef struct {
    pc_bytes key;
    pc_value value;
    int64_t clocks, since; /* their time since then is not in `value` yet */
} tally;

static pc_strings keys;
static PC_VECTOR(tally) tallies; /* by the id of the key */

static pc_value value_at(const tally *counted, int64_t now) {
    return counted->value + (pc_value)counted->clocks * (now - counted->since);
}

bool pc_counters_add(pc_bytes key, pc_value amount, int clocks) {
    uint32_t id = pc_strings_intern(&keys, key);
    if (id != PC_NONE && id >= tallies.len) {
        pc_snapshot_lock_lock_layout();
        while (tallies.len < keys.len && PC_PUSH(tallies, (tally){keys.items[tallies.len]}))
            continue;
        pc_snapshot_lock_unlock_layout();
    }
    if (id >= tallies.len)
        return false;
    tally *found = &tallies.items[id];
    int64_t now = clocks ? pc_tsc_clock_exact() : found->since;
    pc_value value = value_at(found, now);
    if (pc_value_abs(value) < PC_VALUE_LIMIT) /* past it, it stays there, and readers say so */
        value += amount;
    pc_snapshot_lock_lock_counts();
    found->since = now; /* first, so that an urgent look counts no time twice */
    atomic_signal_fence(memory_order_release);
    found->value = value;
    found->clocks += clocks;
    pc_snapshot_lock_unlock_counts();
    return true;
}

void pc_counters_clear(void) {
    pc_snapshot_lock_lock_layout();
    int64_t now = pc_tsc_clock_exact();
    for (size_t i = 0; i < tallies.len; i++) {
        tallies.items[i].value = 0;
        tallies.items[i].since = now;
    }
    pc_snapshot_lock_unlock_layout();
}

void pc_counters_write(pc_buffer *out) {
    int64_t now = pc_tsc_clock_exact();
    for (size_t i = 0; i < tallies.len; i++) {
        pc_value value = value_at(&tallies.items[i], now);
        if (!value)
            continue;
        pc_buffer_add_text(out, PC_REGION_START);
        pc_value_format(out, value, PC_ONE);
        pc_buffer_add_byte(out, '\t');
        pc_buffer_add_bytes(out, tallies.items[i].key);
    }
}
