#include "base/env/boot_id.h"

#include "base/atomic_file.h"
#include "base/intern.h"

#include <pthread.h>

static uint64_t id;

static void read_id(void) {
    pc_buffer boot = {0};
    if (pc_file_read("/proc/sys/kernel/random/boot_id", &boot, &(pc_error){0}))
        id = pc_hash_bytes(pc_buffer_bytes(&boot), 0);
    pc_buffer_free(&boot);
}

uint64_t pc_boot_id(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, read_id);
    return id;
}
