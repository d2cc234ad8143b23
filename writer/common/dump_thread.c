#include "writer/common/dump_thread.h"

#include "base/clock.h"
#include "writer/common/claim.h"
#include "writer/common/fatal_signals.h"
#include "writer/common/manifest.h"
#include "writer/common/other_writer.h"
#include "writer/common/output.h"
#include "writer/common/push.h"
#include "writer/common/schedule.h"
#include "writer/common/threads.h"
#include "writer/common/ticker.h"
#include "writer/common/warn.h"

#include <errno.h>
#include <semaphore.h>
#include <stdlib.h>
#include <unistd.h>

static const double shortest_period = 0.01, poll_period = 0.5, push_timeout = 2, wait_step = 0.002;

/* What a forked child starts afresh. */
typedef struct {
    pid_t pid;
    pthread_mutex_t dumping;
    uint64_t snapshots; /* how many were taken */
    bool awaits_exec;   /* the last dump was for an exec, and a periodic one must not replace it */
    bool is_listed;
    pc_live_lock lock; /* on the latest dump */
    pc_pusher *pusher; /* or NULL */
    pthread_t thread;
    bool has_thread;
    sem_t wake;
    atomic_uint signal_dumps_asked, signal_dumps_done;
} process;

struct pc_writer {
    pc_writer_options options;
    pc_identity identity;
    double started;
    pc_name_claim name;
    pc_path connection_file;
    char *manifest; /* or NULL */
    atomic_bool is_finished;
    atomic_bool warned_of_dump, warned_of_manifest, warned_of_thread;
    process own;
    pc_writer *earlier; /* so that leak checkers still reach it */
};

/* For the signal handler. */
static pc_writer *_Atomic latest;

bool pc_writer_is_ours(const pc_writer *writer) {
    return writer && writer->own.pid == getpid();
}

static bool is_running(const pc_writer *writer) {
    return pc_writer_is_ours(writer) && !writer->is_finished;
}

/* One dump. These run with `dumping` held and signals blocked. */

static bool warn_of_failure(pc_writer *writer, const pc_error *err) {
    if (err->code)
        pc_warn_once(&writer->warned_of_dump, "rank %u cannot write its dump, and goes on: %s",
                     (unsigned)writer->identity.origin.rank, err->text);
    return false;
}

static bool take_snapshot(pc_writer *writer, pc_dump_reason reason) {
    const pc_writer_options *options = &writer->options;
    pc_error err = {0};
    writer->own.snapshots++;
    writer->own.awaits_exec = reason == PC_DUMP_EXEC;
    writer->identity.origin.elapsed_ms = (int64_t)((pc_clock_now() - writer->started) * 1000);
    writer->identity.origin.is_final = reason == PC_DUMP_FINAL || reason == PC_DUMP_EXEC;
    return !options->snapshot || options->snapshot(options->context, reason, &err) ||
           warn_of_failure(writer, &err);
}

static void list_once(pc_writer *writer) {
    pc_error err;
    if (!writer->manifest || writer->own.is_listed)
        return;
    writer->own.is_listed = pc_manifest_add(writer->manifest, writer->name.path.text, &err);
    if (!writer->own.is_listed)
        pc_warn_once(&writer->warned_of_manifest, "an epilogue will not find %s: %s",
                     writer->name.path.text, err.text);
}

/* Chooses the name, which a child's origin tells, and then stores the dump with its origin. */
static bool store(pc_writer *writer, pc_buffer *content, pc_buffer *line, pc_error *err) {
    pc_name_claim *name = &writer->name;
    pc_origin_place place = writer->options.place;
    pc_dump_make_directory(name->path.text, &(pc_error){0}); /* someone may have removed it */
    if (pc_claim_name(name, &writer->identity))
        writer->own.is_listed = false;
    bool ok = pc_dump_add_origin(content, place, &writer->identity.origin, line, err);
    if (ok) {
        const char *text = pc_buffer_text(line);
        list_once(writer);
        ok = pc_dump_store(name->path.text, pc_buffer_bytes(content),
                           place == PC_ORIGIN_BESIDE ? text : NULL, &writer->own.lock, err);
        name->has_dump |= ok;
        if (writer->own.pusher)
            pc_pusher_offer(writer->own.pusher, content, text);
    }
    pc_claim_end(name);
    return ok;
}

static bool write_snapshot(pc_writer *writer) {
    const pc_writer_options *options = &writer->options;
    pc_buffer content = {0};
    pc_buffer line = {0};
    pc_error err = {0};
    bool ok =
        options->write(options->context, &content, &err) && store(writer, &content, &line, &err);
    pc_buffer_free(&content);
    pc_buffer_free(&line);
    return ok || warn_of_failure(writer, &err);
}

/* Says whether it wrote. A final dump sets `*has_finished` if no other came before it. */
static bool dump(pc_writer *writer, pc_dump_reason reason, bool *has_finished) {
    pc_signal_pause pause = pc_signals_pause();
    pthread_mutex_lock(&writer->own.dumping);
    bool ok = !writer->is_finished && take_snapshot(writer, reason) && write_snapshot(writer);
    if (has_finished) {
        *has_finished = !atomic_exchange(&writer->is_finished, true);
        pc_live_lock_release(&writer->own.lock);
    }
    pthread_mutex_unlock(&writer->own.dumping);
    pc_signals_resume(&pause);
    return ok;
}

/* The thread */

static void dump_for_signal(double timeout) {
    pc_writer *writer = latest;
    if (!is_running(writer) || !writer->own.has_thread)
        return;
    double deadline = pc_clock_now() + timeout;
    if (writer->options.on_waiting)
        writer->options.on_waiting(true);
    unsigned ticket = ++writer->own.signal_dumps_asked;
    sem_post(&writer->own.wake);
    while (writer->own.signal_dumps_done < ticket && !writer->is_finished &&
           pc_clock_now() < deadline)
        pc_clock_sleep(wait_step);
    if (writer->own.pusher)
        pc_pusher_flush(writer->own.pusher, deadline);
    if (writer->options.on_waiting)
        writer->options.on_waiting(false);
}

/* Sleeps until `instant` on the wall clock, and meanwhile dumps for signals. False at the finish.
 */
static bool wait_until(pc_writer *writer, double instant) {
    double longest = instant - pc_clock_wall() + poll_period;
    while (!writer->is_finished) {
        unsigned asked = writer->own.signal_dumps_asked;
        if (asked != writer->own.signal_dumps_done)
            dump(writer, PC_DUMP_SIGNAL, NULL);
        writer->own.signal_dumps_done = asked;
        double now = pc_clock_wall();
        if (now >= instant || instant - now > longest) /* or the clock was set back */
            return true;
        if (pc_threads_are_last(writer->own.pusher ? 2 : 1)) /* they would keep the process alive */
            pc_writer_finish(writer);
        struct timespec until = pc_clock_timespec(fmin(instant, now + poll_period));
        sem_timedwait(&writer->own.wake, &until);
    }
    return false;
}

static void dump_staggered(pc_writer *writer, double write_at) {
    process *own = &writer->own;
    pthread_mutex_lock(&own->dumping);
    bool is_taken =
        !writer->is_finished && !own->awaits_exec && take_snapshot(writer, PC_DUMP_PERIODIC);
    uint64_t taken = own->snapshots;
    pthread_mutex_unlock(&own->dumping);
    if (!is_taken || !wait_until(writer, write_at))
        return;
    pthread_mutex_lock(&own->dumping);
    if (own->snapshots == taken) /* or else a later one has been written */
        write_snapshot(writer);
    pthread_mutex_unlock(&own->dumping);
}

static void *keep_dumping(void *opaque) {
    pc_writer *writer = opaque;
    double every = writer->options.every;
    double instant = every > 0 ? pc_schedule_first(pc_clock_wall(), every) : INFINITY;
    while (wait_until(writer, instant)) {
        dump_staggered(writer,
                       pc_clock_wall() + pc_schedule_delay(&writer->identity.origin, every));
        instant = pc_schedule_next(pc_clock_wall(), every);
    }
    return NULL;
}

/* Starting and ending */

static void start_process(pc_writer *writer, bool is_child) {
    const pc_writer_options *options = &writer->options;
    process *own = &writer->own;
    *own = (process){.pid = getpid(), .dumping = PTHREAD_MUTEX_INITIALIZER};
    sem_init(&own->wake, 0, 0);
    writer->identity.origin.pid = (uint32_t)own->pid;
    writer->identity.origin.is_child = is_child;
    writer->name.has_dump = false;
    *writer->name.guard_file.text = 0; /* the parent's */
    if (options->push)
        own->pusher = pc_pusher_start(options->push, writer->identity.origin.rank);
    pc_error err;
    if (options->every <= 0 && !options->dumps_on_signal && !own->pusher)
        return;
    pc_thread_watch_own_end();
    own->has_thread = pc_thread_start(&own->thread, keep_dumping, writer, &err);
    if (!own->has_thread)
        pc_warn_once(&writer->warned_of_thread, "rank %u will dump only at its end: %s",
                     (unsigned)writer->identity.origin.rank, err.text);
}

/* Settles the job and the rank, and from them the name of the dump. */
static bool identify(pc_writer *writer, pc_error *err) {
    const char *pattern = writer->options.output ? writer->options.output : PC_WRITER_OUTPUT;
    pc_identity *identity = &writer->identity;
    pc_path absolute;
    if (!pc_dump_absolute(pattern, &absolute, err))
        return false;
    *identity = pc_identity_for_output(absolute.text);
    writer->options.output = NULL;
    writer->options.is_child |= pc_other_writer_join(pattern);
    if (pc_other_writer_origin())
        pc_identity_adopt(identity, pc_other_writer_origin());
    if (!writer->options.is_child) {
        pc_claim_rank(pattern, identity);
        pc_identity_pass_on(&identity->origin);
    }
    pc_other_writer_offer_origin(&identity->origin);
    if (!pc_dump_name(pattern, &identity->origin, &writer->name.path, err))
        return false;
    writer->name.rank_len = strlen(writer->name.path.text);
    if (writer->name.rank_len + PC_PID_SUFFIX_SIZE >= PATH_MAX)
        return pc_fail(err, PC_ERR_USAGE, "the name of the output is too long");
    return true;
}

static bool configure(pc_writer *writer, const pc_writer_options *options, pc_error *err) {
    if (is_running(latest))
        return pc_fail(err, PC_ERR_USAGE, "this process has a writer already");
    if (options->every != 0 && !(options->every >= shortest_period && isfinite(options->every)))
        return pc_fail(err, PC_ERR_USAGE, "the time between dumps is 0, or at least %g seconds",
                       shortest_period);
    if (options->push && !pc_dump_absolute(options->push, &writer->connection_file, err))
        return false;
    writer->options = *options;
    writer->options.push = options->push ? writer->connection_file.text : NULL;
    writer->started = pc_clock_now();
    return identify(writer, err);
}

pc_writer *pc_writer_start(const pc_writer_options *options, pc_error *err) {
    pc_writer *writer = calloc(1, sizeof *writer);
    if (!writer) {
        pc_error_set_nomem(err);
        return NULL;
    }
    if (!configure(writer, options, err)) {
        free(writer);
        return NULL;
    }
    pc_error failure;
    if (!pc_dump_make_directory(writer->name.path.text, &failure))
        warn_of_failure(writer, &failure);
    writer->manifest = pc_manifest_path();
    start_process(writer, writer->options.is_child);
    writer->earlier = latest;
    latest = writer;
    pc_fatal_signals_catch(options->dumps_on_signal ? dump_for_signal : NULL);
    return writer;
}

const pc_origin *pc_writer_origin(const pc_writer *writer) {
    return &writer->identity.origin;
}

bool pc_writer_dump(pc_writer *writer, pc_dump_reason reason) {
    if (!is_running(writer))
        return false;
    int saved_errno = errno;
    bool ok = dump(writer, reason, NULL);
    if (reason != PC_DUMP_ASKED && writer->own.pusher)
        pc_pusher_flush(writer->own.pusher, pc_clock_now() + push_timeout);
    errno = saved_errno;
    return ok;
}

bool pc_writer_finish(pc_writer *writer) {
    bool has_finished = false;
    bool ok = is_running(writer) && dump(writer, PC_DUMP_FINAL, &has_finished);
    pc_fatal_signals_yield();
    if (!has_finished)
        return false;
    pc_ticker_stop();
    double deadline = pc_clock_now() + push_timeout;
    sem_post(&writer->own.wake);
    if (writer->own.has_thread)
        pc_thread_join(writer->own.thread, deadline);
    if (writer->own.pusher)
        pc_pusher_stop(writer->own.pusher, deadline);
    return ok;
}

void pc_writer_resume_in_child(pc_writer *writer) {
    int saved_errno = errno;
    if (writer && !writer->is_finished && !is_running(writer))
        start_process(writer, true);
    errno = saved_errno;
}
