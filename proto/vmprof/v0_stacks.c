#include "proto/vmprof/v0_stacks.h"

#include "base/lower_bound.h"

#define PYTHON_START UINT64_C(0x7000000000000000)

enum {
    FEWEST_WORDS = 5, /* with fewer, unwinding failed */
    JIT_OPENS = 2,
    JIT_CLOSES = 3,
    BROKEN_STACK = 4,
    PAIR = 2 * PC_VMPROF_WORD,
};

typedef PC_VECTOR(uint64_t) addresses;

void pc_vmprof_v0_stacks_free(pc_vmprof_v0_stacks *machine) {
    pc_strings_free(&machine->stacks);
    free(machine->weight.items);
    pc_buffer_free(&machine->scratch);
}

static void add_pair(pc_buffer *out, uint64_t tag, uint64_t id) {
    uint64_t pair[] = {htole64(tag), htole64(id)};
    pc_buffer_add(out, pair, sizeof pair);
}

/* Whether there was a Python frame. */
static bool select_frames(pc_bytes words, bool is_pypy, pc_buffer *out) {
    bool jitted = false;
    bool has_python = false;
    uint64_t assembler = 0;
    uint64_t previous = 0;
    for (size_t at = 0; at < words.len; at += PC_VMPROF_WORD) {
        /* vmprof takes all but the first word for return addresses, one past their instruction. */
        uint64_t word = pc_load_le64(words.data + at) + (at == 0);
        if (word >= PYTHON_START) {
            add_pair(out, jitted ? PC_VMPROF_JITTED : PC_VMPROF_CODE, word);
            has_python = true;
        } else if (is_pypy && word == JIT_OPENS) {
            assembler = previous;
            jitted = true;
        } else if (jitted && word == JIT_CLOSES) {
            add_pair(out, PC_VMPROF_ASSEMBLER, assembler);
            jitted = false;
        }
        previous = word;
    }
    return has_python;
}

bool pc_vmprof_v0_stacks_add(pc_vmprof_v0_stacks *machine, const pc_vmprof_sample *sample,
                             bool is_pypy, uint32_t *stack, pc_error *err) {
    pc_bytes words = sample->words;
    *stack = PC_NONE;
    machine->scratch.len = 0;
    if (words.len / PC_VMPROF_WORD < FEWEST_WORDS ||
        pc_load_le64(words.data + words.len - PC_VMPROF_WORD) == BROKEN_STACK ||
        !select_frames(words, is_pypy, &machine->scratch))
        return true;
    *stack = pc_strings_intern(&machine->stacks, pc_buffer_bytes(&machine->scratch));
    if (machine->scratch.failure || *stack == PC_NONE ||
        !PC_EXTEND(machine->weight, machine->stacks.len))
        return pc_fail_nomem(err);
    machine->weight.items[*stack] += sample->weight;
    return true;
}

static int compare_addresses(const void *a, const void *b) {
    return PC_ORDER(*(const uint64_t *)a, *(const uint64_t *)b);
}

/* The greatest of the sorted `ids` that is not above `address`; the address if there is none. */
static uint64_t id_at(const addresses *ids, uint64_t address) {
    size_t above = PC_LOWER_BOUND(ids->len, i, ids->items[i] <= address);
    return above ? ids->items[above - 1] : address;
}

/* One call can leave several machine frames, so neighbours of one function count once. */
static void resolve(pc_bytes stack, const addresses *ids, pc_buffer *out) {
    uint64_t previous = 0;
    out->len = 0;
    for (size_t at = 0; at < stack.len; at += PAIR) {
        uint64_t tag = pc_load_le64(stack.data + at);
        uint64_t id = pc_load_le64(stack.data + at + PC_VMPROF_WORD);
        if (tag != PC_VMPROF_ASSEMBLER) {
            id = id_at(ids, id);
            if (id == previous)
                continue;
            previous = id;
        }
        add_pair(out, tag, id);
    }
}

bool pc_vmprof_v0_stacks_count(pc_vmprof_v0_stacks *machine, const pc_vmprof_names *names,
                               pc_vmprof_sample_tree *tree, pc_series *series, pc_error *err) {
    if (!machine->stacks.len)
        return true;
    addresses ids = {0};
    uint32_t *nodes = PC_NEW_ARRAY(uint32_t, machine->stacks.len);
    bool ok = nodes || pc_fail_nomem(err);
    for (size_t i = 0; ok && i < names->ids.len; i++)
        ok = PC_PUSH(ids, names->ids.items[i]) || pc_fail_nomem(err);
    PC_SORT(ids, compare_addresses);
    for (size_t stack = 0; ok && stack < machine->stacks.len; stack++) {
        resolve(machine->stacks.items[stack], &ids, &machine->scratch);
        pc_vmprof_sample sample = {.words = pc_buffer_bytes(&machine->scratch),
                                   .layout = PC_VMPROF_TAGGED,
                                   .weight = machine->weight.items[stack]};
        ok = machine->scratch.failure
                 ? pc_fail_nomem(err)
                 : pc_vmprof_sample_tree_add(tree, &sample, &nodes[stack], err);
    }
    for (size_t i = 0; ok && i < series->points.len; i++)
        series->points.items[i].node = nodes[series->points.items[i].node];
    free(nodes);
    free(ids.items);
    return ok;
}
