/* Knows where the program and its libraries have their code and unwind tables. It reads the
 * loader's list without the loader's lock. All of it is safe in a signal handler. */
#pragma once

#include "writer/native/unwind/memory.h"

typedef struct {
    uintptr_t start, end;   /* of its code */
    uintptr_t eh_frame_hdr; /* 0 if it has none */
    uintptr_t bias;         /* what the loader has added to the addresses in its file */
    uintptr_t link;         /* the loader's record */
    uintptr_t dynamic;      /* its dynamic section, which tells it from a later user of `link` */
} pc_module;

/* Takes in what has been loaded since the last call. */
void pc_modules_update(pc_memory *memory);
/* The module whose code holds the address, as of the last update; or NULL. */
const pc_module *pc_module_at(uintptr_t address);
/* In the order of loading, from 0 for the program. NULL after the last. */
const pc_module *pc_module_numbered(uint32_t number);
/* After a library has been unloaded. */
void pc_modules_forget(void);
/* Changes whenever what is known about an address may have become wrong. */
uint32_t pc_modules_generation(void);
/* Changes with any change to the modules. Its upper half is the generation. */
uint64_t pc_modules_state(void);
