/* The commands that use the network live in a second binary, since merely loading their libraries
 * would double the time that the first takes to start. cli/exec_net.c gives these functions to the
 * first binary, and cli/network/ to the second, which has all other commands too. */
#pragma once

#include "cli/command.h"
#include "proto/io/msgpack.h"

#define PC_SERVE_SUMMARY "live totals while a job runs, over HTTP"
#define PC_VIEW_SUMMARY "look at a job in the browser"
#define PC_QUERY_SUMMARY "ask a running daemon"
#define PC_PUSH_SUMMARY "send dumps to a daemon"
#define PC_DESCRIBE_SUMMARY "generate man pages, completion and API descriptions"

/* In the first binary they have only a name, a summary and a `run` that fails. */
extern const pc_command pc_command_view, pc_command_serve, pc_command_query, pc_command_push,
    pc_command_describe;

static inline bool pc_is_url(const char *word) {
    return pc_bytes_starts(pc_bytes_of(word), "http://") ||
           pc_bytes_starts(pc_bytes_of(word), "https://");
}

/* Before MPI starts. It may replace the process. `argv` starts with the program's name. */
void pc_network_enter(char **argv, const pc_invocation *call);
/* Replaces each of the inputs that is a URL by a file, which lasts until pc_network_leave. */
bool pc_network_fetch(pc_texts *inputs, pc_error *err);
void pc_network_leave(void);
/* What the other processes do for PC_RPC_WATCH. */
void pc_network_follow(pc_topology *topology, pc_unpacker *request);
