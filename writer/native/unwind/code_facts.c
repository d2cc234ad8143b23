#include "writer/native/unwind/code_facts.h"

#include "base/hash_index.h"
#include "writer/native/unwind/modules.h"

#include <stdatomic.h>

/* A signal can land anywhere, so one entry serves the instructions of a block that share a row. */
enum { ENTRIES = 8192, WAYS = 4, BLOCK = 256 };

typedef struct {
    uintptr_t address;
    uint32_t generation, is_return;
} key;

/* The version is odd while an entry is written. Whoever finds it so does without the entry. */
typedef struct {
    _Atomic uint32_t version;
    key key;
    pc_code_facts facts;
} entry;

/* A key may stand in any entry of its set, or two frames of a hot stack could push each other out
 * at every sample. Entries are handed out in order of first use, so that a walk touches few pages;
 * entry 0 serves if races have used up the rest. */
static _Atomic uint16_t sets[ENTRIES / WAYS][WAYS];
static entry entries[ENTRIES + 1];
static atomic_uint entries_used, evictions;

/* The entry that seems to have the address, or else one to overwrite. */
static entry *entry_for(const key *wanted) {
    uint32_t hash = pc_hash_key(&wanted->address, sizeof wanted->address);
    _Atomic uint16_t *set = sets[hash % PC_COUNT(sets)];
    for (size_t way = 0; way < WAYS; way++) {
        uint16_t number = set[way];
        bool is_new = !number && entries_used < ENTRIES;
        if (is_new) {
            number = (uint16_t)(++entries_used % (ENTRIES + 1));
            set[way] = number;
        }
        if (is_new || entries[number].key.address == wanted->address)
            return &entries[number];
    }
    return &entries[set[evictions++ % WAYS]];
}

static bool recall(const entry *place, const key *wanted, pc_code_facts *facts) {
    uint32_t version = place->version;
    bool is_same = memcmp(&place->key, wanted, sizeof *wanted) == 0;
    *facts = place->facts;
    atomic_thread_fence(memory_order_acquire);
    return is_same && version % 2 == 0 && place->version == version;
}

static void remember(entry *place, const key *wanted, const pc_code_facts *facts) {
    uint32_t version = place->version & ~1U;
    if (!atomic_compare_exchange_strong(&place->version, &version, version + 1))
        return;
    atomic_thread_fence(memory_order_release);
    place->key = *wanted;
    place->facts = *facts;
    place->version = version + 2;
}

static bool holds_for(const pc_unwind_rule *rule, uintptr_t address) {
    return address - rule->function >= rule->from && address - rule->function < rule->to;
}

pc_code_facts pc_code_facts_at(pc_memory *memory, uintptr_t address, bool is_return) {
    key wanted = {is_return ? address : address / BLOCK, pc_modules_generation(), is_return};
    entry *place = entry_for(&wanted);
    pc_code_facts facts;
    if (recall(place, &wanted, &facts) && (is_return || holds_for(&facts.rule, address)))
        return facts;
    facts = (pc_code_facts){0};
    if (is_return)
        facts.call = pc_machine_call_before(memory, address);
    if (!pc_module_at(address - is_return))
        pc_modules_update(memory);
    const pc_module *module = pc_module_at(address - is_return);
    if (!module)
        return facts; /* generated code may change at any time */
    facts.rule = pc_eh_frame_rule(memory, module->eh_frame_hdr, address - is_return);
    remember(place, &wanted, &facts);
    return facts;
}
