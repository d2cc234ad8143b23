/* Reads from a module's .eh_frame how to find the caller of an instruction. Safe in a signal
 * handler, whatever the tables hold. */
#pragma once

#include "writer/native/unwind/machine.h"

/* The CFA, or canonical frame address, is the caller's stack pointer. */
typedef enum {
    PC_UNCHANGED,
    PC_UNDEFINED,   /* for the return address: there is no caller */
    PC_UNSUPPORTED, /* an expression that is not one of those below */
    PC_AT_CFA,      /* saved at the CFA + `offset` */
    PC_IN_REGISTER, /* the register `base` + `offset` */
    PC_AT_REGISTER, /* what is saved at the register `base` + `offset`, plus `addend` */
} pc_location_kind;

typedef struct {
    int32_t offset;
    int16_t addend;
    uint8_t base;
    uint8_t kind;
} pc_location;

/* No other register is needed to find a frame, except in the innermost one. */
enum { PC_SAVED_RA, PC_SAVED_FP, PC_SAVED_BASE, PC_SAVED_COUNT };

typedef struct {
    pc_location cfa, saved[PC_SAVED_COUNT];
} pc_unwind_row;

typedef struct {
    uintptr_t function; /* where it starts; 0 if there is no table */
    uint32_t size;
    bool is_fragment;  /* it starts with a frame, as the cold part of another function does */
    uint32_t from, to; /* the bytes of the function for which the row holds */
    pc_unwind_row row;
} pc_unwind_rule;

/* `index` is the address of the module's .eh_frame_hdr. */
pc_unwind_rule pc_eh_frame_rule(pc_memory *memory, uintptr_t index, uintptr_t address);
