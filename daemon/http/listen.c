#include "daemon/http/listen.h"

#include "base/bytes.h"

#include <arpa/inet.h>
#include <ifaddrs.h>
#include <net/if.h>
#include <netdb.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static const char digits[] = "0123456789";
enum { BACKLOG = 4096 };

static bool split_address(const char *where, char *host, const char **port, pc_error *err) {
    size_t len = strlen(where);
    const char *colon = strrchr(where, ':');
    bool is_bracketed = *where == '[';
    *port = "0";
    if (len && strspn(where, digits) == len) {
        *port = where;
        len = 0;
    } else if (colon && (is_bracketed ? colon[-1] == ']' : colon == strchr(where, ':'))) {
        *port = colon + 1;
        len = (size_t)(colon - where);
    }
    size_t trim = is_bracketed && len >= 2;
    if (!**port || (*port)[strspn(*port, digits)] || strtoul(*port, NULL, 10) > UINT16_MAX ||
        len >= PC_HOST_NAME_SIZE)
        return pc_fail(err, PC_ERR_USAGE, "--listen: '%s' is not of the form HOST:PORT", where);
    snprintf(host, PC_HOST_NAME_SIZE, "%.*s", (int)(len - 2 * trim), where + trim);
    return true;
}

static const struct in_addr *external_address(const struct ifaddrs *interface) {
    bool is_external = interface->ifa_addr && interface->ifa_addr->sa_family == AF_INET &&
                       (interface->ifa_flags & (IFF_RUNNING | IFF_LOOPBACK)) == IFF_RUNNING;
    return is_external ? &((const struct sockaddr_in *)interface->ifa_addr)->sin_addr : NULL;
}

/* How likely other nodes are to reach it: best if this host's name stands for it. */
static int score_of(const struct ifaddrs *interface, const struct addrinfo *named) {
    static const char *const private_bridges[] = {"docker", "virbr", "podman", "cni"};
    const struct in_addr *address = external_address(interface);
    for (; address && named; named = named->ai_next)
        if (((const struct sockaddr_in *)named->ai_addr)->sin_addr.s_addr == address->s_addr)
            return 3;
    for (size_t i = 0; address && i < PC_COUNT(private_bridges); i++)
        if (pc_bytes_starts(pc_bytes_of(interface->ifa_name), private_bridges[i]))
            return 1;
    return address ? 2 : 0;
}

/* A number, since a name may stand for loopback here, or be unknown elsewhere. */
static bool find_external_host(char *host, pc_error *err) {
    struct ifaddrs *interfaces;
    if (getifaddrs(&interfaces) != 0)
        return pc_fail_errno(err, "cannot list the network interfaces");
    char name[PC_HOST_NAME_SIZE];
    struct addrinfo *named = NULL;
    if (getaddrinfo(pc_host_name(name), NULL, &(struct addrinfo){.ai_family = AF_INET}, &named) !=
        0)
        named = NULL;
    int best = 0;
    for (const struct ifaddrs *each = interfaces; each; each = each->ifa_next) {
        int score = score_of(each, named);
        if (score > best)
            inet_ntop(AF_INET, external_address(each), host, PC_HOST_NAME_SIZE);
        best = PC_MAX(best, score);
    }
    if (named)
        freeaddrinfo(named);
    freeifaddrs(interfaces);
    return best || pc_fail(err, PC_ERR_IO, "--listen: %s has no IPv4 address but loopback", name);
}

/* Sets errno if it fails. */
static bool bind_and_listen(pc_address *address, const struct addrinfo *where) {
    int fd = address->socket;
    if (setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int)) != 0)
        return false;
    if (bind(fd, where->ai_addr, where->ai_addrlen) != 0 || listen(fd, BACKLOG) != 0)
        return false;
    struct sockaddr_in6 bound = {0}; /* the port is at the same place in both families */
    if (getsockname(fd, (struct sockaddr *)&bound, &(socklen_t){sizeof bound}) != 0)
        return false;
    address->port = ntohs(bound.sin6_port);
    return true;
}

static bool open_socket(pc_address *address, const char *host, const char *port, pc_error *err) {
    struct addrinfo wanted = {.ai_flags = AI_NUMERICSERV, .ai_socktype = SOCK_STREAM};
    struct addrinfo *found;
    int failure = getaddrinfo(host, port, &wanted, &found);
    if (failure || !found)
        return pc_fail(err, PC_ERR_USAGE, "--listen: %s: %s", host, gai_strerror(failure));
    const struct addrinfo *ipv4 = found;
    while (ipv4 && ipv4->ai_family != AF_INET)
        ipv4 = ipv4->ai_next;
    const struct addrinfo *chosen = ipv4 ? ipv4 : found;
    address->socket = socket(chosen->ai_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    bool ok = address->socket >= 0 && bind_and_listen(address, chosen);
    if (!ok)
        pc_error_set_errno(err, "cannot listen on %s port %s", host, port);
    if (!ok && address->socket >= 0)
        close(address->socket);
    freeaddrinfo(found);
    return ok;
}

bool pc_address_listen(pc_address *address, const char *where, pc_error *err) {
    char host[PC_HOST_NAME_SIZE];
    const char *port;
    if (!split_address(where ? where : "", host, &port, err))
        return false;
    bool is_cluster = strcmp(host, "cluster") == 0;
    const char *bound = is_cluster ? "0.0.0.0" : *host ? host : "127.0.0.1";
    bool is_any = strcmp(bound, "0.0.0.0") == 0 || strcmp(bound, "::") == 0;
    bool is_ipv6 = strchr(bound, ':');
    snprintf(address->host, sizeof address->host, is_ipv6 ? "[%s]" : "%s", bound);
    if (is_any && !find_external_host(address->host, err)) {
        if (is_cluster)
            return false;
        snprintf(address->host, sizeof address->host, is_ipv6 ? "[::1]" : "127.0.0.1");
    }
    return open_socket(address, bound, port, err);
}
