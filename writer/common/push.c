#include "writer/common/push.h"

#include "base/clock.h"
#include "base/env/origin.h"
#include "base/text.h"
#include "writer/common/http.h"
#include "writer/common/threads.h"
#include "writer/common/warn.h"

#include <stdlib.h>

static const double first_pause = 1, longest_pause = 16, flush_step = 0.002, cancel_time = 1.5;

typedef struct {
    pc_buffer body;
    char origin[PC_ORIGIN_LINE_MAX];
} pending_dump;

struct pc_pusher {
    const char *connection_file;
    uint32_t rank;
    pthread_t thread;
    pthread_mutex_t mutex;
    pthread_cond_t changed;
    pending_dump waiting;
    atomic_uint offered, tried; /* counts of dumps */
    atomic_bool is_stopping;
};

static atomic_bool has_warned;

/* The file is read each time, since a daemon may start later, or again with another token. */
static bool send_dump(pc_pusher *pusher, const pending_dump *sent, pc_error *err) {
    pc_connection connection;
    pc_http_upload upload = {pusher->rank, sent->origin, pc_buffer_bytes(&sent->body),
                             &pusher->is_stopping};
    if (pc_file_is_stream(pusher->connection_file))
        return pc_fail(err, PC_ERR_IO, "%s: not a regular file", pusher->connection_file);
    if (!pc_connection_read(&connection, pusher->connection_file, err)) {
        err->code = PC_ERR_IO;
        return false;
    }
    if (!pc_connection_check_reach(&connection, err) ||
        !pc_connection_check_token(&connection, err))
        return false;
    return pc_http_put(&connection, &upload, err);
}

/* Whether there is no more to do about this dump. */
static bool try_dump(pc_pusher *pusher, const pending_dump *sent) {
    pc_error err;
    if (send_dump(pusher, sent, &err))
        return true;
    pc_warn_once(&has_warned, "rank %u cannot push its dump, and will keep trying: %s",
                 (unsigned)pusher->rank, err.text);
    return err.code == PC_ERR_MALFORMED;
}

static void *keep_pushing(void *opaque) {
    pc_pusher *pusher = opaque;
    pending_dump held = {0};
    double pause = first_pause;
    double retry_at = 0;
    pthread_mutex_lock(&pusher->mutex);
    while (!pusher->is_stopping) {
        unsigned offered = pusher->offered;
        if (offered != pusher->tried) {
            pc_buffer_free(&held.body);
            held = pusher->waiting;
            pusher->waiting.body = (pc_buffer){0};
        } else if (!held.body.len) {
            pthread_cond_wait(&pusher->changed, &pusher->mutex);
            continue;
        } else if (pc_clock_wait(&pusher->changed, &pusher->mutex, retry_at)) {
            continue;
        }
        pthread_mutex_unlock(&pusher->mutex);
        if (try_dump(pusher, &held))
            pc_buffer_free(&held.body);
        retry_at = pc_clock_now() + pause;
        pause = held.body.len ? PC_MIN(2 * pause, longest_pause) : first_pause;
        pusher->tried = offered;
        pthread_mutex_lock(&pusher->mutex);
    }
    pthread_mutex_unlock(&pusher->mutex);
    pc_buffer_free(&held.body);
    return NULL;
}

pc_pusher *pc_pusher_start(const char *connection_file, uint32_t rank) {
    static bool is_loaded; /* a forked child has it from its parent */
    pc_error err;
    pc_pusher *pusher = malloc(sizeof *pusher);
    if (pusher)
        *pusher = (pc_pusher){connection_file, rank, .mutex = PTHREAD_MUTEX_INITIALIZER,
                              .changed = PTHREAD_COND_INITIALIZER};
    is_loaded = is_loaded || pc_http_load(&err);
    if (is_loaded && (pusher || pc_fail_nomem(&err)) &&
        pc_thread_start(&pusher->thread, keep_pushing, pusher, &err))
        return pusher;
    pc_warn_once(&has_warned, "rank %u cannot push its dumps: %s", (unsigned)rank, err.text);
    free(pusher);
    return NULL;
}

void pc_pusher_offer(pc_pusher *pusher, pc_buffer *body, const char *origin) {
    pthread_mutex_lock(&pusher->mutex);
    pc_buffer_free(&pusher->waiting.body);
    pusher->waiting.body = *body;
    *body = (pc_buffer){0};
    pc_label_set(pusher->waiting.origin, sizeof pusher->waiting.origin, pc_bytes_of(origin));
    pusher->offered++;
    pthread_cond_signal(&pusher->changed);
    pthread_mutex_unlock(&pusher->mutex);
}

void pc_pusher_flush(const pc_pusher *pusher, double deadline) {
    while (pusher->tried != pusher->offered && !pusher->is_stopping && pc_clock_now() < deadline)
        pc_clock_sleep(flush_step);
}

void pc_pusher_stop(pc_pusher *pusher, double deadline) {
    pc_pusher_flush(pusher, deadline);
    pthread_mutex_lock(&pusher->mutex);
    pusher->is_stopping = true;
    pthread_cond_signal(&pusher->changed);
    pthread_mutex_unlock(&pusher->mutex);
    /* The TLS library is taken down at exit, and must be out of use by then. */
    pc_thread_join(pusher->thread, pc_clock_now() + cancel_time);
}
