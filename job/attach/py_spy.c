#include "job/attach/py_spy.h"

#include "proto/io/json/parser.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <sys/wait.h>
#include <unistd.h>

enum { LONGEST_SILENCE_MS = 20000, CHUNK = 4096, ATTEMPTS = 3 };

static int start(long pid, int output, pid_t *child) {
    char number[32];
    snprintf(number, sizeof number, "%ld", pid);
    const char *words[] = {"py-spy",           "dump",  "--nonblocking", "--json",
                           "--full-filenames", "--pid", number,          NULL};
    posix_spawn_file_actions_t files;
    posix_spawn_file_actions_init(&files);
    posix_spawn_file_actions_addopen(&files, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
    posix_spawn_file_actions_adddup2(&files, output, STDOUT_FILENO);
    posix_spawn_file_actions_adddup2(&files, output, STDERR_FILENO);
    int failure = posix_spawnp(child, words[0], &files, NULL, (char **)words, environ);
    posix_spawn_file_actions_destroy(&files);
    return failure;
}

/* False if it had to be killed. */
static bool collect(int input, pid_t child, pc_buffer *output) {
    for (;;) {
        uint8_t *room = pc_buffer_room(output, CHUNK);
        if (!room || poll(&(struct pollfd){input, POLLIN}, 1, LONGEST_SILENCE_MS) == 0) {
            kill(child, SIGKILL);
            return false;
        }
        ssize_t len = read(input, room, CHUNK);
        if (len == 0 || (len < 0 && errno != EINTR))
            return true;
        output->len += (size_t)PC_MAX(len, 0);
    }
}

static bool run(long pid, pc_buffer *output, pc_error *err) {
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) != 0)
        return pc_fail_errno(err, "cannot run py-spy");
    pid_t child;
    int failure = start(pid, ends[1], &child);
    close(ends[1]);
    output->len = 0;
    int status = 0;
    bool has_answered = true;
    if (!failure) {
        has_answered = collect(ends[0], child, output);
        waitpid(child, &status, 0);
    }
    close(ends[0]);
    errno = failure;
    if (failure == ENOENT)
        return pc_fail(err, PC_ERR_UNSUPPORTED, "py-spy is not in the PATH");
    if (failure)
        return pc_fail_errno(err, "cannot run py-spy");
    if (!has_answered && !output->failure)
        return pc_fail(err, PC_ERR_TIMEOUT, "py-spy gave no answer in %d s",
                       LONGEST_SILENCE_MS / 1000);
    pc_bytes rest = pc_buffer_bytes(output);
    pc_bytes first_line = pc_bytes_split(&rest, '\n');
    if (status)
        return pc_fail(err, PC_ERR_IO, "py-spy failed: %.*s", PC_BYTES_ARGS(first_line));
    return pc_buffer_finish(output, err);
}

static void read_text(pc_json *json, const char **text, pc_arena *arena) {
    pc_bytes value;
    if (!pc_json_string(json, "a name", &value))
        return;
    *text = pc_arena_copy(arena, value);
    pc_json_allocated(json, *text);
}

static void read_frames(pc_json *json, pc_named_frames *frames, pc_arena *arena) {
    pc_json_enter_array(json, "frames");
    while (pc_json_next_item(json)) {
        pc_named_frame frame = {"", "", 0, ""};
        pc_json_enter_object(json, "a frame");
        for (pc_bytes key; pc_json_next_key(json, &key);) {
            if (pc_bytes_is(key, "name"))
                read_text(json, &frame.name, arena);
            else if (pc_bytes_is(key, "filename"))
                read_text(json, &frame.file, arena);
            else if (pc_bytes_is(key, "line"))
                pc_json_integer(json, "a line", &frame.line);
            else
                pc_json_skip(json);
        }
        pc_json_allocated(json, PC_PUSH(*frames, frame));
    }
}

static void read_thread(pc_json *json, pc_python_thread *thread, pc_arena *arena) {
    int64_t handle = 0;
    pc_json_enter_object(json, "a thread");
    for (pc_bytes key; pc_json_next_key(json, &key);) {
        if (pc_bytes_is(key, "frames"))
            read_frames(json, &thread->frames, arena);
        else if (pc_bytes_is(key, "thread_id"))
            pc_json_integer(json, "an id", &handle);
        else if (!pc_bytes_is(key, "os_thread_id"))
            pc_json_skip(json);
        else if (!pc_json_take_null(json))
            pc_json_integer(json, "an id", &thread->id);
    }
    thread->handle = (uint64_t)handle;
}

static bool parse(pc_bytes output, pc_python_threads *threads, pc_arena *arena, pc_error *err) {
    /* Warnings may come first, and those of its log begin with a bracket too. */
    while (output.len && !pc_bytes_starts(output, "[\n") && !pc_bytes_starts(output, "[]"))
        pc_bytes_split(&output, '\n');
    pc_stream in = pc_stream_of_plain(output);
    pc_json json;
    pc_json_open(&json, &in, err);
    pc_json_enter_array(&json, "threads");
    while (pc_json_next_item(&json))
        if (pc_json_allocated(&json, PC_PUSH(*threads, (pc_python_thread){0})))
            read_thread(&json, &threads->items[threads->len - 1], arena);
    bool ok = !json.failed;
    pc_json_close(&json);
    return ok || pc_fail_in(err, "py-spy's answer");
}

bool pc_py_spy_dump(long pid, pc_python_threads *threads, pc_arena *arena, pc_error *err) {
    pc_buffer output = {0};
    bool ok = run(pid, &output, err);
    /* It reads a process that runs on, and fails if a frame ends just then. */
    for (int attempt = 1; !ok && err->code == PC_ERR_IO && attempt < ATTEMPTS; attempt++)
        ok = run(pid, &output, err);
    ok = ok && parse(pc_buffer_bytes(&output), threads, arena, err);
    pc_buffer_free(&output);
    return ok;
}

void pc_python_threads_free(pc_python_threads *threads) {
    for (size_t i = 0; i < threads->len; i++)
        free(threads->items[i].frames.items);
    free(threads->items);
    *threads = (pc_python_threads){0};
}
