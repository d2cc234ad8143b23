/* Opens the daemon's listening socket, and chooses the address that clients are told. */
#pragma once

#include "base/env/launcher.h"
#include "base/error.h"

typedef struct {
    int socket;
    char host[PC_HOST_NAME_SIZE + 2]; /* as in a URL */
    unsigned port;
} pc_address;

/* `where` is [HOST][:PORT] or a port, and HOST may be "cluster". The default is a free port on
 * loopback. */
bool pc_address_listen(pc_address *address, const char *where, pc_error *err);
