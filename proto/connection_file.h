/* Reads a daemon's connection file, for its clients and for the writers. */
#pragma once

#include "base/atomic_file.h"
#include "base/env/launcher.h"

#define PC_TOKEN_CHARACTERS "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789-._~+/="

typedef struct {
    char url[512]; /* without a final slash */
    char token[256];
    int64_t pid;
    char host[PC_HOST_NAME_SIZE], job[128];
    pc_path certificate; /* to trust, or empty */
    pc_path file;
} pc_connection;

bool pc_connection_read(pc_connection *connection, const char *file, pc_error *err);
void pc_connection_format(const pc_connection *connection, pc_buffer *out);

bool pc_connection_is_here(const pc_connection *connection);
/* Only of a daemon on this host can that be known. */
bool pc_connection_is_dead(const pc_connection *connection);
/* Fails if the daemon is dead, or listens on the loopback of another host. */
bool pc_connection_check_reach(const pc_connection *connection, pc_error *err);
bool pc_connection_check_scheme(const pc_connection *connection, pc_error *err);
bool pc_connection_check_token(const pc_connection *connection, pc_error *err);
/* The file of certificates to trust, or NULL for the system's. */
const char *pc_connection_trust(const pc_connection *connection);
