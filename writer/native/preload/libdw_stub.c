#include "writer/native/preload/symbols.h"

void pc_symbols_prepare(void) {
}

pc_symbols *pc_symbols_open(const char *path) {
    (void)path;
    return NULL;
}

size_t pc_symbols_find(pc_symbols *symbols, uint64_t function, uint64_t offset,
                       pc_symbol found[PC_SYMBOLS_MAX]) {
    (void)symbols;
    (void)function;
    (void)offset;
    (void)found;
    return 0;
}
