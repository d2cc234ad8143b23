#include "daemon/http/auth.h"

#include "base/atomic_file.h"
#include "base/clock.h"
#include "proto/connection_file.h"

#include <arpa/inet.h>
#include <stdio.h>
#include <sys/random.h>
#include <sys/stat.h>
#include <unistd.h>

enum { SHORTEST_TOKEN = 8, CODE_SECONDS = 3600 };

bool pc_random_hex(char *text, size_t len, pc_error *err) {
    if (getrandom(text, len, 0) != (ssize_t)len)
        return pc_fail_errno(err, "cannot get random bytes");
    for (size_t i = 0; i < len; i++)
        text[i] = "0123456789abcdef"[text[i] & 15];
    text[len] = 0;
    return true;
}

static bool set_token(pc_access *access, pc_bytes text, const char *source, pc_error *err) {
    if (pc_bytes_starts(text, "\xEF\xBB\xBF"))
        text = pc_bytes_slice(text, 3, text.len);
    while (text.len && text.data[text.len - 1] <= ' ')
        text.len--;
    while (text.len && text.data[0] <= ' ')
        text = pc_bytes_slice(text, 1, text.len);
    pc_label_set(access->token, sizeof access->token, text);
    if (text.len < SHORTEST_TOKEN || strspn(access->token, PC_TOKEN_CHARACTERS) != text.len)
        return pc_fail(err, PC_ERR_USAGE,
                       "%s: a token is %d to %d letters, digits and -._~+/=", source,
                       SHORTEST_TOKEN, PC_TOKEN_SIZE - 1);
    return true;
}

static bool choose_token(pc_access *access, const char *file, pc_error *err) {
    if (!file)
        return pc_random_hex(access->token, PC_CODE_SIZE - 1, err);
    pc_buffer text = {0};
    bool ok =
        pc_file_read(file, &text, err) && set_token(access, pc_buffer_bytes(&text), file, err);
    pc_buffer_free(&text);
    return ok;
}

static bool leads_to_user(int output, bool is_view) {
    /* A launcher may give each rank a terminal of its own, wherever the output really goes. */
    if (pc_launcher_detect().name)
        return false;
    if (isatty(output))
        return true;
    /* `ssh host profconcat view` writes to a pipe or a socket. In a job, those lead to its log. */
    struct stat status;
    if (!is_view || pc_scheduler_job() || fstat(output, &status) != 0)
        return false;
    return S_ISFIFO(status.st_mode) || S_ISSOCK(status.st_mode);
}

bool pc_access_init(pc_access *access, const pc_daemon_options *options, int output,
                    pc_error *err) {
    access->options = options;
    access->code_expires = pc_clock_now() + CODE_SECONDS;
    pc_host_name(access->own_name);
    snprintf(access->cookie_name, sizeof access->cookie_name, "profconcat-%u",
             access->address.port);
    if (options->no_auth)
        return true;
    if (!choose_token(access, options->token_file, err))
        return false;
    if (leads_to_user(output, options->finished) &&
        !pc_random_hex(access->code, PC_CODE_SIZE - 1, err))
        return false;
    return pc_random_hex(access->browser_code, PC_CODE_SIZE - 1, err) &&
           pc_random_hex(access->read_only_token, PC_CODE_SIZE - 1, err);
}

static bool is_own_name(const pc_access *access, const char *name) {
    struct in_addr number;
    size_t label = strcspn(access->own_name, ".");
    if (*name == '[' || inet_pton(AF_INET, name, &number) == 1 ||
        strcasecmp(name, "localhost") == 0 || strcasecmp(name, access->address.host) == 0 ||
        strcasecmp(name, access->own_name) == 0 ||
        (strlen(name) == label && strncasecmp(name, access->own_name, label) == 0))
        return true;
    for (size_t i = 0; i < access->options->hosts.len; i++)
        if (strcasecmp(name, access->options->hosts.items[i]) == 0)
            return true;
    return false;
}

bool pc_access_check_site(const pc_access *access, const pc_request *request, pc_error *err) {
    const char *host = pc_request_header(request, "Host");
    const char *origin = pc_request_header(request, "Origin");
    /* A tunnel changes the port, so that is not looked at. */
    char name[PC_HOST_NAME_SIZE];
    pc_bytes rest = pc_bytes_of(host ? host : "localhost");
    pc_label_set(name, sizeof name, pc_bytes_split(&rest, ':'));
    if (!is_own_name(access, name))
        return pc_fail(err, PC_ERR_USAGE,
                       "this daemon does not go by the name '%s'; start it with --allow-host",
                       name);
    const char *site = origin ? strstr(origin, "://") : NULL;
    if (origin && !(host && site && strcasecmp(site + strlen("://"), host) == 0))
        return pc_fail(err, PC_ERR_USAGE, "requests from another site are refused");
    return true;
}

/* The time that this takes does not tell how much of `given` was right. */
static bool is_secret(const char *given, const char *secret) {
    size_t len = strlen(secret);
    if (!given || !len || strlen(given) != len)
        return false;
    volatile unsigned difference = 0;
    for (size_t i = 0; i < len; i++)
        difference |= (unsigned)(given[i] ^ secret[i]);
    return !difference;
}

static const char *token_in(const char *authorization) {
    size_t scheme = strcspn(authorization, " ");
    bool is_known = strncasecmp(authorization, "Bearer ", scheme + 1) == 0 ||
                    strncasecmp(authorization, "Token ", scheme + 1) == 0;
    return is_known ? authorization + scheme + strspn(authorization + scheme, " ") : NULL;
}

pc_credential pc_access_check_token(pc_access *access, pc_request *request) {
    if (!*access->token)
        return PC_TOKEN_GIVEN;
    const char *header = pc_request_header(request, "Authorization");
    if (header && is_secret(token_in(header), access->token))
        return PC_TOKEN_GIVEN;
    const char *in_url = pc_request_parameter(request, "token");
    bool reads = pc_request_only_reads(request);
    char *code = is_secret(in_url, access->browser_code) ? access->browser_code : access->code;
    bool is_code = reads && is_secret(in_url, code) && pc_clock_now() < access->code_expires;
    if (is_code || is_secret(in_url, access->token)) {
        char cookie[2 * PC_TOKEN_SIZE];
        snprintf(cookie, sizeof cookie, "%s=%s; Path=/; HttpOnly; SameSite=Lax%s",
                 access->cookie_name, is_code ? access->read_only_token : access->token,
                 access->options->certificate ? "; Secure" : "");
        pc_request_add_header(request, "Set-Cookie", cookie);
        if (is_code)
            *code = 0;
        return PC_TOKEN_IN_URL;
    }
    const char *in_cookie = pc_request_cookie(request, access->cookie_name);
    if (is_secret(in_cookie, access->token) ||
        (reads && is_secret(in_cookie, access->read_only_token)))
        return PC_TOKEN_GIVEN;
    return header ? PC_WRONG_TOKEN : PC_NO_TOKEN;
}
