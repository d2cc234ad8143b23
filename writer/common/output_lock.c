#include "writer/common/output_lock.h"

#include "base/atomic_file.h"
#include "base/intern.h"

#include <inttypes.h>
#include <linux/memfd.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

static bool is_mapped(const char *name) {
    pc_buffer maps = {0};
    bool is = pc_file_read("/proc/self/maps", &maps, &(pc_error){0}) &&
              pc_bytes_find(pc_buffer_bytes(&maps), name);
    pc_buffer_free(&maps);
    return is;
}

bool pc_lock_output(const char *path) {
    static uint64_t own;
    uint64_t hash = pc_hash_bytes(pc_bytes_of(path), 0);
    char name[32];
    snprintf(name, sizeof name, "profconcat-%016" PRIx64, hash);
    if (hash == own)
        return true;
    if (is_mapped(name))
        return false;
    own = hash;
    int fd = (int)syscall(SYS_memfd_create, name, MFD_CLOEXEC); /* glibc 2.17 has no wrapper */
    if (fd >= 0) {
        (void)mmap(NULL, 1, PROT_NONE, MAP_PRIVATE, fd, 0);
        close(fd);
    }
    return true;
}
