#include "base/env/liveness.h"

#include <signal.h>

bool pc_writer_is_running(const char *path, const pc_origin *origin) {
    char host[PC_HOST_NAME_SIZE];
    (void)path;
    return !origin->is_final && origin->pid && strcmp(origin->host, pc_host_name(host)) == 0 &&
           kill((pid_t)origin->pid, 0) == 0;
}
