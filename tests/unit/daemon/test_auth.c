/* The rules of access. The linker puts the functions below in the place of the HTTP library's. */
#include "daemon/http/auth.h"

#include "tests/unit/unit.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/socket.h>
#include <unistd.h>

typedef struct {
    pc_request request;
    const char *host, *origin, *authorization, *cookie;
    char set_cookie[2 * PC_TOKEN_SIZE];
} fake_request;

const char *__wrap_pc_request_header(const pc_request *request, const char *name) {
    const fake_request *fake = (const fake_request *)request;
    if (strcmp(name, "Host") == 0)
        return fake->host;
    return strcmp(name, "Origin") == 0 ? fake->origin : fake->authorization;
}

const char *__wrap_pc_request_cookie(const pc_request *request, const char *name) {
    return strcmp(name, "profconcat-80") == 0 ? ((const fake_request *)request)->cookie : NULL;
}

void __wrap_pc_request_add_header(pc_request *request, const char *name, const char *value) {
    fake_request *fake = (fake_request *)request;
    assert_string_equal(name, "Set-Cookie");
    snprintf(fake->set_cookie, sizeof fake->set_cookie, "%s", value);
}

typedef enum { TERMINAL, PIPE, SOCKET, LOG_FILE } output_kind;

static int open_output(output_kind kind) {
    if (kind == TERMINAL)
        return posix_openpt(O_RDWR | O_NOCTTY);
    if (kind == SOCKET)
        return socket(AF_UNIX, SOCK_STREAM, 0);
    if (kind == LOG_FILE)
        return open("/proc/self/exe", O_RDONLY);
    int ends[2];
    assert_int_equal(pipe(ends), 0);
    close(ends[0]);
    return ends[1];
}

static void only_the_user_is_shown_a_code(void **state) {
    (void)state;
    static const struct {
        output_kind output;
        bool serve_prints, view_prints;
        char *environment[4];
    } cases[] = {
        {TERMINAL, true, true},
        {TERMINAL, true, true, {"SLURM_JOB_ID=7"}}, /* a shell under salloc */
        {TERMINAL, false, false, {"OMPI_COMM_WORLD_RANK=0", "OMPI_COMM_WORLD_SIZE=1"}},
        {TERMINAL, false, false, {"SLURM_PROCID=0", "SLURM_STEP_ID=0", "SLURM_JOB_ID=7"}},
        {PIPE, false, true}, /* ssh without a terminal gives this or a socket */
        {SOCKET, false, true},
        {PIPE, false, false, {"SLURM_JOB_ID=7", "SSH_CONNECTION=inherited by sbatch"}},
        {PIPE, false, false, {"PBS_JOBID=7.server"}},
        {PIPE, false, false, {"PMI_RANK=0", "PMI_SIZE=2"}},
        {LOG_FILE, false, false},
    };
    char **original = environ;
    for (size_t i = 0; i < 2 * PC_COUNT(cases); i++) {
        bool is_view = i % 2;
        pc_daemon_options options = {.finished = is_view ? &(pc_snapshot){0} : NULL};
        pc_access access = {0};
        int output = open_output(cases[i / 2].output);
        assert_true(output >= 0);
        environ = (char **)cases[i / 2].environment;
        bool ok = pc_access_init(&access, &options, output, &(pc_error){0});
        environ = original;
        close(output);
        assert_true(ok && *access.token);
        if ((*access.code != 0) != (is_view ? cases[i / 2].view_prints : cases[i / 2].serve_prints))
            fail_msg("case %zu, %s", i / 2, is_view ? "view" : "serve");
    }
}

static void hosts_and_origins_must_be_the_daemons_own(void **state) {
    (void)state;
    static const struct {
        bool is_let_in;
        const char *host, *origin;
    } cases[] = {
        {true, NULL},
        {true, "localhost:9", "http://localhost:9"},
        {true, "[::1]:9", "http://[::1]:9"},
        {true, "10.1.0.17:9"},
        {true, "NODE1.cluster.test"},
        {true, "node1:9"},
        {true, "profiles.test:443", "https://profiles.test:443"},
        {false, "other.test"},
        {false, "node1.other.test"},
        {false, "node"},
        {false, "127.0.0.1.other.test"},
        {false, "localhost:9", "http://localhost:10"},
        {false, "localhost:9", "http://other.test"},
        {false, "localhost:9", "null"},
        {false, NULL, "http://localhost"},
    };
    pc_daemon_options options = {.hosts = {(const char *[]){"profiles.test"}, 1}};
    pc_access access = {&options, .address.host = "127.0.0.1", .own_name = "node1.cluster.test"};
    for (size_t i = 0; i < PC_COUNT(cases); i++) {
        fake_request fake = {.host = cases[i].host, .origin = cases[i].origin};
        if (pc_access_check_site(&access, &fake.request, &(pc_error){0}) != cases[i].is_let_in)
            fail_msg("case %zu", i);
    }
}

static pc_access known_access(void) {
    static const pc_daemon_options options = {0};
    return (pc_access){&options,
                       .token = "the-token",
                       .code = "code",
                       .browser_code = "second",
                       .code_expires = INFINITY,
                       .read_only_token = "reader",
                       .cookie_name = "profconcat-80"};
}

static pc_credential ask(pc_access *access, const char *method, const char *in_url,
                         fake_request *fake) {
    pc_parameter token = {"token", in_url};
    fake->request = (pc_request){.method = method, .parameters = {&token, in_url != NULL}};
    return pc_access_check_token(access, &fake->request);
}

static void the_token_may_write_and_a_code_may_only_read(void **state) {
    (void)state;
    static const struct {
        pc_credential expected;
        const char *method, *authorization, *in_url, *cookie;
        const char *new_cookie;
    } cases[] = {
        {PC_NO_TOKEN, "GET"},
        {PC_TOKEN_GIVEN, "PUT", "Bearer the-token"},
        {PC_TOKEN_GIVEN, "PUT", "token  the-token"},
        {PC_WRONG_TOKEN, "GET", "Bearer"},
        {PC_WRONG_TOKEN, "GET", "Bearer "},
        {PC_WRONG_TOKEN, "GET", "Bearer the-tokenx"},
        {PC_WRONG_TOKEN, "GET", "Basic the-token"},
        {PC_WRONG_TOKEN, "GET", "Bearer code"},
        {PC_TOKEN_IN_URL, "PUT", NULL, "the-token", NULL, "profconcat-80=the-token;"},
        {PC_TOKEN_IN_URL, "GET", NULL, "code", NULL, "profconcat-80=reader;"},
        {PC_TOKEN_IN_URL, "HEAD", NULL, "second", NULL, "profconcat-80=reader;"},
        {PC_NO_TOKEN, "POST", NULL, "code"},
        {PC_NO_TOKEN, "GET", NULL, ""},
        {PC_NO_TOKEN, "GET", NULL, "reader"},
        {PC_TOKEN_GIVEN, "DELETE", NULL, NULL, "the-token"},
        {PC_TOKEN_GIVEN, "GET", NULL, NULL, "reader"},
        {PC_NO_TOKEN, "DELETE", NULL, NULL, "reader"},
        {PC_NO_TOKEN, "GET", NULL, NULL, "code"},
    };
    for (size_t i = 0; i < PC_COUNT(cases); i++) {
        pc_access access = known_access();
        fake_request fake = {.authorization = cases[i].authorization, .cookie = cases[i].cookie};
        if (ask(&access, cases[i].method, cases[i].in_url, &fake) != cases[i].expected)
            fail_msg("case %zu", i);
        fake.set_cookie[strcspn(fake.set_cookie, " ")] = 0;
        assert_string_equal(fake.set_cookie, cases[i].new_cookie ? cases[i].new_cookie : "");
    }
}

static void a_code_works_once_and_until_it_expires(void **state) {
    (void)state;
    pc_access access = known_access();
    fake_request fake = {0};
    assert_int_equal(ask(&access, "GET", "code", &fake), PC_TOKEN_IN_URL);
    assert_int_equal(ask(&access, "GET", "code", &fake), PC_NO_TOKEN);
    assert_int_equal(ask(&access, "GET", "", &fake), PC_NO_TOKEN);
    access.code_expires = 0;
    assert_int_equal(ask(&access, "GET", "second", &fake), PC_NO_TOKEN);
    assert_int_equal(ask(&access, "GET", "the-token", &fake), PC_TOKEN_IN_URL);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(only_the_user_is_shown_a_code),
        cmocka_unit_test(hosts_and_origins_must_be_the_daemons_own),
        cmocka_unit_test(the_token_may_write_and_a_code_may_only_read),
        cmocka_unit_test(a_code_works_once_and_until_it_expires),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
