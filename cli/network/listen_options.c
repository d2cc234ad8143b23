#include "cli/network/listen_options.h"

#include "daemon/daemon.h"

/* A number alone is an address on loopback. */
static bool parse_port(const char *value, void *field, pc_error *err) {
    uint32_t port;
    return ((pc_parse_count(value, &port, err) && port <= UINT16_MAX) ||
            pc_fail(err, PC_ERR_USAGE, "'%s' is not a port", value)) &&
           pc_parse_text(value, field, err);
}

const pc_option pc_listen_options[] = {
    {"listen", 0, "HOST:PORT", pc_parse_text, offsetof(pc_daemon_options, listen),
     "the address to listen on (default: a free port on\nloopback); the host 'cluster' means an "
     "address that\nother nodes can reach"},
    {"port", 0, "N", parse_port, offsetof(pc_daemon_options, listen),
     "listen on this port of loopback, as for an ssh tunnel"},
    {"source-path", 0, "DIR", pc_parse_source_folder, offsetof(pc_daemon_options, sources),
     "show source files from this directory; repeatable"},
    {0},
};
