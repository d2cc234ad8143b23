#include "base/env/host.h"

#include <sched.h>
#include <string.h>
#include <unistd.h>

const char *pc_host_name(char name[PC_HOST_NAME_SIZE]) {
    memset(name, 0, PC_HOST_NAME_SIZE);
    gethostname(name, PC_HOST_NAME_SIZE - 1);
    return name;
}

size_t pc_cpu_count(void) {
    cpu_set_t allowed;
    long count = sched_getaffinity(0, sizeof allowed, &allowed) == 0
                     ? CPU_COUNT(&allowed)
                     : sysconf(_SC_NPROCESSORS_ONLN);
    return count > 0 ? (size_t)count : 1;
}
