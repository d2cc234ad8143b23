/* A preloaded library that fails the nth call of a kind, or kills the process there.
 * It also counts blocks, so that leaks show without a sanitizer.
 * It takes its orders from a file that it maps, so they can change while the process runs.
 * tests/support/faults.py writes them. */
#include <dirent.h>
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

/* faults.py has these three in the same order. */
typedef enum { ALLOCATION, READ, WRITE, FSYNC, RENAME, OPEN, UNLINK, LOOKUP } kind;
typedef enum { FAIL_ONCE, FAIL_FROM_THEN_ON, KILL } action;
typedef struct {
    _Atomic uint64_t kinds; /* a bit for each kind that counts */
    _Atomic uint64_t nth;
    _Atomic uint64_t action;
    _Atomic uint64_t delay; /* of the kill, in nanoseconds */
    _Atomic uint64_t calls;
    _Atomic uint64_t faults;
    _Atomic uint64_t audits; /* whether to fill in the next at exit */
    _Atomic int64_t blocks_left;
} orders;

static orders *given;
static _Atomic int64_t blocks;
static _Thread_local bool is_spared __attribute__((tls_model("initial-exec")));

void __libc_freeres(void); /* frees what glibc keeps for itself */

static void audit(int status, void *unused) {
    (void)status;
    (void)unused;
    if (!given->audits)
        return;
    given->kinds = 0;
    __libc_freeres();
    given->blocks_left = blocks;
}

__attribute__((constructor)) static void map_orders(void) {
    const char *path = getenv("PROFCONCAT_FAULTS");
    if (!path)
        return;
    int fd = open(path, O_RDWR | O_CLOEXEC);
    void *mapped = mmap(NULL, sizeof *given, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    if (mapped == MAP_FAILED)
        abort();
    close(fd);
    given = mapped;
    on_exit(audit, NULL); /* unlike with atexit, after every library's destructors */
}

/* A timer's signal arrives at any instruction, and not only between two calls. */
static void kill_after(uint64_t nanoseconds) {
    enum { SECOND = 1000000000 };
    struct sigevent event = {.sigev_notify = SIGEV_SIGNAL, .sigev_signo = SIGKILL};
    struct itimerspec when = {.it_value = {nanoseconds / SECOND, nanoseconds % SECOND}};
    timer_t timer;
    if (!nanoseconds || timer_create(CLOCK_MONOTONIC, &event, &timer) != 0 ||
        timer_settime(timer, 0, &when, NULL) != 0)
        kill(getpid(), SIGKILL);
}

static bool counts(kind call) {
    return given && !is_spared && given->kinds >> call & 1;
}

static bool fails(kind call) {
    static const int causes[] = {
        [ALLOCATION] = ENOMEM, [READ] = EIO,    [WRITE] = ENOSPC, [FSYNC] = EIO,
        [RENAME] = ENOSPC,     [OPEN] = ENFILE, [UNLINK] = EIO,   [LOOKUP] = ESTALE};
    if (!counts(call))
        return false;
    uint64_t place = ++given->calls;
    if (place < given->nth || (place > given->nth && given->action != FAIL_FROM_THEN_ON))
        return false;
    given->faults++;
    if (given->action == KILL) {
        kill_after(given->delay);
        return false;
    }
    errno = causes[call];
    return true;
}

/* The function that this library hides: a sanitizer's if there is one, so leaks still show. */
#define NEXT(name)                                                                                 \
    ({                                                                                             \
        static void *_Atomic next;                                                                 \
        if (!next)                                                                                 \
            next = dlsym(RTLD_NEXT, #name);                                                        \
        (__typeof__(&(name)))next;                                                                 \
    })

/* Only the page's search calls this, so a test can have a report that never ends. */
// NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name): libc's are reserved
char *strcasestr(const char *text, const char *wanted) {
    if (given && strcmp(wanted, "hang-for-ever") == 0)
        for (given->faults++;;)
            pause();
    return NEXT(strcasestr)(text, wanted);
}

/* Spares the messages, and the pipes and counters by which threads wake each other. */
static bool fails_on(int fd, kind call) {
    struct stat status;
    return counts(call) && fd != STDERR_FILENO && fstatat(fd, "", &status, AT_EMPTY_PATH) == 0 &&
           S_ISREG(status.st_mode) && fails(call);
}

static void *counted(void *block) {
    blocks += block != NULL;
    return block;
}

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): libc's names are reserved

void *malloc(size_t size) {
    return fails(ALLOCATION) ? NULL : counted(NEXT(malloc)(size));
}

void *calloc(size_t count, size_t size) {
    return fails(ALLOCATION) ? NULL : counted(NEXT(calloc)(count, size));
}

void *realloc(void *block, size_t size) {
    if (!block)
        return malloc(size);
    blocks -= !size;
    return size && fails(ALLOCATION) ? NULL : NEXT(realloc)(block, size);
}

void *aligned_alloc(size_t alignment, size_t size) {
    return fails(ALLOCATION) ? NULL : counted(NEXT(aligned_alloc)(alignment, size));
}

int posix_memalign(void **block, size_t alignment, size_t size) {
    int failure = fails(ALLOCATION) ? ENOMEM : NEXT(posix_memalign)(block, alignment, size);
    blocks += !failure;
    return failure;
}

void free(void *block) {
    /* dlsym itself frees the text of its last error, which a sanitizer's start leaves behind. */
    static _Thread_local bool is_inside __attribute__((tls_model("initial-exec")));
    if (!block || is_inside)
        return;
    blocks--;
    is_inside = true;
    void (*release)(void *) = NEXT(free);
    is_inside = false;
    release(block);
}

/* libc's versions of these three call the functions above, but a sanitizer's do not. */
void *reallocarray(void *block, size_t count, size_t size) {
    size_t total;
    return realloc(block, __builtin_mul_overflow(count, size, &total) ? SIZE_MAX : total);
}

char *strndup(const char *text, size_t most) {
    size_t len = strnlen(text, most);
    char *copy = calloc(len + 1, 1);
    return copy ? memcpy(copy, text, len) : NULL;
}

char *strdup(const char *text) {
    return strndup(text, strlen(text));
}

/* A sanitizer asks this of each new thread, and cannot go on without the answer. */
int pthread_getattr_np(pthread_t thread, pthread_attr_t *attributes) {
    is_spared = true;
    int failure = NEXT(pthread_getattr_np)(thread, attributes);
    is_spared = false;
    return failure;
}

ssize_t read(int fd, void *data, size_t len) {
    return fails_on(fd, READ) ? -1 : NEXT(read)(fd, data, len);
}

ssize_t pread(int fd, void *data, size_t len, off_t at) {
    return pread64(fd, data, len, at);
}

ssize_t pread64(int fd, void *data, size_t len, off64_t at) {
    return fails_on(fd, READ) ? -1 : NEXT(pread64)(fd, data, len, at);
}

ssize_t write(int fd, const void *data, size_t len) {
    return fails_on(fd, WRITE) ? -1 : NEXT(write)(fd, data, len);
}

ssize_t pwrite(int fd, const void *data, size_t len, off_t at) {
    return pwrite64(fd, data, len, at);
}

ssize_t pwrite64(int fd, const void *data, size_t len, off64_t at) {
    return fails_on(fd, WRITE) ? -1 : NEXT(pwrite64)(fd, data, len, at);
}

int fsync(int fd) {
    return fails(FSYNC) ? -1 : NEXT(fsync)(fd);
}

int fdatasync(int fd) {
    return fails(FSYNC) ? -1 : NEXT(fdatasync)(fd);
}

int rename(const char *from, const char *to) {
    return fails(RENAME) ? -1 : NEXT(rename)(from, to);
}

int unlink(const char *path) {
    return fails(UNLINK) ? -1 : NEXT(unlink)(path);
}

int open(const char *path, int flags, ...) {
    va_list args;
    va_start(args, flags);
    mode_t mode = flags & O_CREAT || (flags & O_TMPFILE) == O_TMPFILE ? va_arg(args, mode_t) : 0;
    va_end(args);
    return fails(OPEN) ? -1 : NEXT(open64)(path, flags, mode);
}

int open64(const char *path, int flags, ...) __attribute__((alias("open")));

DIR *opendir(const char *path) {
    return fails(OPEN) ? NULL : NEXT(opendir)(path);
}

int stat(const char *path, struct stat *status) {
    return fails(LOOKUP) ? -1 : fstatat(AT_FDCWD, path, status, 0);
}

int lstat(const char *path, struct stat *status) {
    return fails(LOOKUP) ? -1 : fstatat(AT_FDCWD, path, status, AT_SYMLINK_NOFOLLOW);
}

int fstat(int fd, struct stat *status) {
    return fails_on(fd, LOOKUP) ? -1 : fstatat(fd, "", status, AT_EMPTY_PATH);
}

int access(const char *path, int mode) {
    return fails(LOOKUP) ? -1 : faccessat(AT_FDCWD, path, mode, 0);
}

ssize_t readlink(const char *path, char *target, size_t size) {
    return fails(LOOKUP) ? -1 : readlinkat(AT_FDCWD, path, target, size);
}

// NOLINTEND(readability-inconsistent-declaration-parameter-name)
