/* Decides which requests are let in. Login nodes are shared, so coming from loopback proves
 * nothing. */
#pragma once

#include "daemon/http/listen.h"
#include "daemon/options.h"

enum { PC_TOKEN_SIZE = 256, PC_CODE_SIZE = 33 };

typedef struct {
    const pc_daemon_options *options;
    pc_address address;
    char own_name[PC_HOST_NAME_SIZE];
    char token[PC_TOKEN_SIZE]; /* empty with --no-auth */
    /* Stands for the token in the URL that is printed. It works once, not for long, and only for
     * reading. It is empty if no such URL is printed. */
    char code[PC_CODE_SIZE];
    char browser_code[PC_CODE_SIZE]; /* a second one, for the browser that `view` starts */
    double code_expires;
    char read_only_token[PC_CODE_SIZE]; /* the cookie that a code is traded for */
    char cookie_name[32]; /* it has the port, since browsers share cookies between ports */
} pc_access;

typedef enum { PC_NO_TOKEN, PC_WRONG_TOKEN, PC_TOKEN_IN_URL, PC_TOKEN_GIVEN } pc_credential;

/* `access->address` is set already. It makes a code for the printed URL only if `output`, a file
 * descriptor, leads to the user and not to a log. */
bool pc_access_init(pc_access *access, const pc_daemon_options *options, int output, pc_error *err);
/* Refuses a Host that a stranger's DNS name may have been pointed at, and another site's Origin. */
bool pc_access_check_site(const pc_access *access, const pc_request *request, pc_error *err);
/* For a token in the URL, it adds the cookie to the answer. */
pc_credential pc_access_check_token(pc_access *access, pc_request *request);

/* Fills `text` with `len` random hexadecimal digits and a NUL. */
bool pc_random_hex(char *text, size_t len, pc_error *err);
