#include "writer/native/preload/demangle.h"

#include <stddef.h>

char *pc_demangle(const char *name) {
    (void)name;
    return NULL;
}
