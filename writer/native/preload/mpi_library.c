#include "writer/native/preload/mpi_library.h"

#include "writer/native/interpose.h"

#include <limits.h>
#include <link.h>
#include <stdio.h>

typedef struct {
    size_t to_skip;
    char path[PATH_MAX];
} nth_library;

static int take_nth(struct dl_phdr_info *library, size_t size, void *context) {
    (void)size;
    nth_library *wanted = context;
    if (wanted->to_skip-- > 0)
        return 0;
    snprintf(wanted->path, sizeof wanted->path, "%s", library->dlpi_name);
    return 1;
}

/* A plug-in, such as mpi4py, may have loaded MPI where RTLD_NEXT does not look. */
static void *search_private_libraries(const char *name) {
    for (size_t i = 0;; i++) {
        nth_library loaded = {.to_skip = i};
        if (!dl_iterate_phdr(take_nth, &loaded))
            return NULL;
        void *library = loaded.path[0] ? dlopen(loaded.path, RTLD_LAZY | RTLD_NOLOAD) : NULL;
        void *address = library ? dlsym(library, name) : NULL;
        if (address && !pc_is_own_code((uintptr_t)address))
            return address; /* and it stays loaded, since the address is kept */
        if (library)
            PC_NEXT(dlclose)(library);
    }
}

void *pc_mpi_search(pc_mpi_symbol *symbol) {
    void *address = dlsym(RTLD_NEXT, symbol->name);
    if (!address)
        address = search_private_libraries(symbol->name);
    dlerror();
    symbol->address = address;
    return address;
}
