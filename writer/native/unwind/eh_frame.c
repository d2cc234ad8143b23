/* The format is that of DWARF's call frame information, with the changes of the Linux Standard
 * Base. A CIE has what functions share, and an FDE the instructions for one function. */
#include "writer/native/unwind/eh_frame.h"

enum { RECORD_MAX = 1 << 20, REMEMBERED_MAX = 8 };

/* After a failure, every read gives zero. */
typedef struct {
    pc_memory *memory;
    uintptr_t at, end;
    bool has_failed;
} cursor;

typedef struct {
    int64_t code_factor, data_factor;
    uint8_t encoding; /* of an FDE's addresses */
    bool has_augmentation;
    cursor instructions;
} cie;

typedef struct {
    const cie *common;
    uintptr_t row_start, location;
    pc_unwind_row row, initial, remembered[REMEMBERED_MAX];
    size_t depth;
} interpreter;

static uint64_t take(cursor *in, size_t size) {
    uint64_t value = 0;
    in->has_failed = in->has_failed || in->at + size > in->end ||
                     !pc_memory_read(in->memory, in->at, &value, size);
    in->at += size;
    return in->has_failed ? 0 : value;
}

static int64_t take_leb128(cursor *in, bool is_signed) {
    uint64_t value = 0;
    for (unsigned shift = 0; shift < 64; shift += 7) {
        uint64_t byte = take(in, 1);
        value |= (byte & 0x7F) << shift;
        if (byte & 0x80)
            continue;
        if (is_signed && (byte & 0x40) && shift + 7 < 64)
            value |= UINT64_MAX << (shift + 7);
        return (int64_t)value;
    }
    in->has_failed = true;
    return 0;
}

/* A DW_EH_PE_ encoding has the number's form in its lower half, and its base in the upper. */
static uintptr_t take_encoded(cursor *in, uint8_t encoding) {
    enum { RELATIVE_TO_ITSELF = 0x10 };
    uintptr_t base = (encoding & 0x70) == RELATIVE_TO_ITSELF ? in->at : 0;
    switch (encoding & 0x0F) {
    case 0x01:
    case 0x09:
        return base + (uintptr_t)take_leb128(in, encoding & 0x08);
    case 0x02:
        return base + take(in, 2);
    case 0x03:
        return base + take(in, 4);
    case 0x0A:
        return base + (uintptr_t)(int16_t)take(in, 2);
    case 0x0B:
        return base + (uintptr_t)(int32_t)take(in, 4);
    default:
        return base + take(in, 8);
    }
}

/* Takes a block that starts with its length. */
static cursor take_block(cursor *in) {
    uint64_t size = (uint64_t)take_leb128(in, false);
    in->has_failed |= size > RECORD_MAX;
    cursor block = {in->memory, in->at, in->at + size, in->has_failed};
    in->at += size;
    return block;
}

static cursor open_record(pc_memory *memory, uintptr_t address) {
    cursor in = {memory, address, address + 4};
    uint64_t size = take(&in, 4);
    in.has_failed |= size > RECORD_MAX;
    in.end += size;
    return in;
}

/* The last FDE that starts at or before the address, or 0. */
static uintptr_t find_fde(pc_memory *memory, uintptr_t index, uintptr_t address) {
    enum { VERSION = 1, OFFSETS_FROM_INDEX = 0x3B };
    cursor in = {memory, index, UINTPTR_MAX};
    uint64_t head = take(&in, 4);
    if ((uint8_t)head != VERSION || head >> 24 != OFFSETS_FROM_INDEX)
        return 0;
    take_encoded(&in, (uint8_t)(head >> 8));
    uintptr_t found = 0;
    for (size_t low = 0, high = (uint32_t)take_encoded(&in, (uint8_t)(head >> 16)); low < high;) {
        size_t middle = (low + high) / 2;
        int32_t entry[2]; /* the function and its FDE */
        if (!pc_memory_read(memory, in.at + middle * sizeof entry, entry, sizeof entry))
            return 0;
        if (index + (uintptr_t)entry[0] > address) {
            high = middle;
        } else {
            low = middle + 1;
            found = index + (uintptr_t)entry[1];
        }
    }
    return found;
}

static bool read_cie(pc_memory *memory, uintptr_t address, cie *common) {
    cursor in = open_record(memory, address);
    if (take(&in, 4) != 0)
        return false;
    uint64_t version = take(&in, 1);
    cursor letters = in;
    while (take(&in, 1))
        continue;
    *common = (cie){.code_factor = take_leb128(&in, false)};
    common->data_factor = take_leb128(&in, true);
    uint64_t return_column = version == 1 ? take(&in, 1) : (uint64_t)take_leb128(&in, false);
    uint64_t letter = take(&letters, 1);
    common->has_augmentation = letter == 'z';
    if (letter && !common->has_augmentation)
        return false;
    cursor data = common->has_augmentation ? take_block(&in) : in;
    for (; letter; letter = take(&letters, 1)) {
        if (letter == 'R')
            common->encoding = (uint8_t)take(&data, 1);
        else if (letter == 'P')
            take_encoded(&data, (uint8_t)take(&data, 1));
        else if (letter == 'L')
            take(&data, 1);
    }
    common->instructions = in;
    return !in.has_failed && !data.has_failed && return_column == PC_RA_COLUMN;
}

/* Instructions */

static pc_location location(pc_location_kind kind, int64_t base, int64_t offset) {
    bool fits = offset == (int32_t)offset && base >= 0 && base < PC_REGISTERS;
    return (pc_location){
        .kind = fits ? kind : PC_UNSUPPORTED, .base = (uint8_t)base, .offset = (int32_t)offset};
}

/* Compilers and assembly that realign the stack write "register + offset [deref [+ addend]]". */
static pc_location take_expression(cursor *outer, bool is_address) {
    enum { DEREF = 0x06, PLUS_CONSTANT = 0x23, REGISTER_0 = 0x70, REGISTERS = 32 };
    cursor in = take_block(outer);
    uint64_t base = take(&in, 1) - REGISTER_0;
    int64_t offset = take_leb128(&in, true);
    bool ok = base < REGISTERS;
    int64_t addend = 0;
    if (!is_address && in.at < in.end) {
        is_address = true;
        ok = ok && take(&in, 1) == DEREF;
        if (in.at < in.end && take(&in, 1) == PLUS_CONSTANT)
            addend = take_leb128(&in, false);
    }
    if (!ok || in.has_failed || in.at != in.end || addend != (int16_t)addend)
        return (pc_location){.kind = PC_UNSUPPORTED};
    pc_location found =
        location(is_address ? PC_AT_REGISTER : PC_IN_REGISTER, (int64_t)base, offset);
    found.addend = (int16_t)addend;
    return found;
}

/* PC_SAVED_COUNT for a register that is not tracked. */
static size_t place_of(int64_t column) {
    static const int64_t columns[PC_SAVED_COUNT] = {PC_RA_COLUMN, PC_FP, PC_BASE};
    size_t place = 0;
    while (place < PC_SAVED_COUNT && columns[place] != column)
        place++;
    return place;
}

static int64_t scaled(int64_t number, int64_t factor) {
    return (int64_t)((uint64_t)number * (uint64_t)factor);
}

// clang-format off
enum {
    NOP, SET_LOC, ADVANCE_LOC1, ADVANCE_LOC2, ADVANCE_LOC4, OFFSET_EXTENDED, RESTORE_EXTENDED,
    UNDEFINED, SAME_VALUE, REGISTER, REMEMBER_STATE, RESTORE_STATE, DEF_CFA, DEF_CFA_REGISTER,
    DEF_CFA_OFFSET, DEF_CFA_EXPRESSION, EXPRESSION, OFFSET_EXTENDED_SF, DEF_CFA_SF,
    DEF_CFA_OFFSET_SF, VAL_OFFSET, VAL_OFFSET_SF, VAL_EXPRESSION,
    NEGATE_RA_STATE_WITH_PC = 0x2C, NEGATE_RA_STATE, ARGS_SIZE,
    /* These have an operand in their lower six bits. */
    ADVANCE_LOC = 0x40, OFFSET = 0x80, RESTORE = 0xC0,
};
// clang-format on

/* Runs an instruction that says where the register of `column` is. */
static void describe_register(interpreter *state, cursor *in, unsigned operation, int64_t column) {
    size_t place = place_of(column);
    pc_location where = {.kind = PC_UNSUPPORTED};
    switch (operation) {
    case OFFSET:
    case OFFSET_EXTENDED:
    case OFFSET_EXTENDED_SF: {
        int64_t offset = take_leb128(in, operation == OFFSET_EXTENDED_SF);
        where = location(PC_AT_CFA, 0, scaled(offset, state->common->data_factor));
        break;
    }
    case RESTORE:
    case RESTORE_EXTENDED:
        where = state->initial.saved[place % PC_SAVED_COUNT];
        break;
    case UNDEFINED:
    case SAME_VALUE:
        where.kind = operation == UNDEFINED ? PC_UNDEFINED : PC_UNCHANGED;
        break;
    case REGISTER:
        where = location(PC_IN_REGISTER, take_leb128(in, false), 0);
        break;
    case EXPRESSION:
    case VAL_EXPRESSION:
        where = take_expression(in, operation == EXPRESSION);
        break;
    case VAL_OFFSET:
    case VAL_OFFSET_SF:
        take_leb128(in, false);
        break;
    default:
        in->has_failed = true;
    }
    if (place < PC_SAVED_COUNT)
        state->row.saved[place] = where;
}

static void describe_cfa(interpreter *state, cursor *in, unsigned operation) {
    int64_t base = state->row.cfa.base;
    int64_t offset = state->row.cfa.offset;
    if (operation == DEF_CFA || operation == DEF_CFA_SF || operation == DEF_CFA_REGISTER)
        base = take_leb128(in, false);
    if (operation == DEF_CFA || operation == DEF_CFA_OFFSET)
        offset = take_leb128(in, false);
    if (operation == DEF_CFA_SF || operation == DEF_CFA_OFFSET_SF)
        offset = scaled(take_leb128(in, true), state->common->data_factor);
    state->row.cfa = location(PC_IN_REGISTER, base, offset);
}

static void run_instruction(interpreter *state, cursor *in) {
    unsigned byte = (unsigned)take(in, 1);
    unsigned operation = byte < ADVANCE_LOC ? byte : byte & 0xC0;
    uint64_t code_factor = (uint64_t)state->common->code_factor;
    switch (operation) {
    case NOP:
    case NEGATE_RA_STATE: /* every return address is stripped, signed or not */
    case NEGATE_RA_STATE_WITH_PC:
        break;
    case ARGS_SIZE:
        take_leb128(in, false);
        break;
    case SET_LOC:
        state->location = take_encoded(in, state->common->encoding);
        break;
    case ADVANCE_LOC:
        state->location += (byte & 0x3F) * code_factor;
        break;
    case ADVANCE_LOC1:
    case ADVANCE_LOC2:
    case ADVANCE_LOC4:
        state->location += take(in, (size_t)1 << (operation - ADVANCE_LOC1)) * code_factor;
        break;
    case REMEMBER_STATE:
        in->has_failed |= state->depth == REMEMBERED_MAX;
        state->remembered[state->depth++ % REMEMBERED_MAX] = state->row;
        break;
    case RESTORE_STATE:
        in->has_failed |= state->depth == 0;
        state->row = state->remembered[--state->depth % REMEMBERED_MAX];
        break;
    case DEF_CFA:
    case DEF_CFA_SF:
    case DEF_CFA_REGISTER:
    case DEF_CFA_OFFSET:
    case DEF_CFA_OFFSET_SF:
        describe_cfa(state, in, operation);
        break;
    case DEF_CFA_EXPRESSION:
        state->row.cfa = take_expression(in, false);
        break;
    case OFFSET:
    case RESTORE:
        describe_register(state, in, operation, byte & 0x3F);
        break;
    default:
        describe_register(state, in, operation, take_leb128(in, false));
    }
}

static bool run_until(interpreter *state, cursor *in, uintptr_t address) {
    while (!in->has_failed && in->at < in->end && state->location <= address) {
        state->row_start = state->location;
        run_instruction(state, in);
    }
    return !in->has_failed;
}

pc_unwind_rule pc_eh_frame_rule(pc_memory *memory, uintptr_t index, uintptr_t address) {
    static const pc_unwind_rule none;
    cursor in = open_record(memory, find_fde(memory, index, address));
    uintptr_t base = in.at;
    cie common;
    if (in.has_failed || !read_cie(memory, base - take(&in, 4), &common))
        return none;
    pc_unwind_rule rule = {.function = take_encoded(&in, common.encoding)};
    rule.size = (uint32_t)take_encoded(&in, common.encoding & 0x0F);
    if (common.has_augmentation)
        take_block(&in);
    interpreter state = {.common = &common, .row_start = rule.function, .location = rule.function};
    if (address - rule.function >= rule.size || !run_until(&state, &common.instructions, address))
        return none;
    state.initial = state.row;
    run_until(&state, &in, rule.function);
    rule.is_fragment = memcmp(&state.row.cfa, &state.initial.cfa, sizeof state.row.cfa) != 0;
    if (!run_until(&state, &in, address))
        return none;
    bool is_last = state.location <= address;
    rule.from = (uint32_t)((is_last ? state.location : state.row_start) - rule.function);
    rule.to = is_last ? rule.size : (uint32_t)PC_MIN(state.location - rule.function, rule.size);
    rule.row = state.row;
    return rule;
}
