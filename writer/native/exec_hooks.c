/* Keeps the work that a program did before an exec. The C library's exec functions do not call each
 * other by their public names, so each needs a wrapper. A child of vfork calls them too, so none
 * may allocate. */
#include "writer/native/interpose.h"
#include "writer/native/process.h"

#include <fcntl.h>
#include <stdarg.h>
#include <sys/syscall.h>
#include <unistd.h>

static __typeof__(execve) *next_execve(void) {
    return PC_NEXT(execve);
}

static __typeof__(execvpe) *next_execvpe(void) {
    return PC_NEXT(execvpe);
}

static __typeof__(fexecve) *next_fexecve(void) {
    return PC_NEXT(fexecve);
}

/* Their first use may be in a handler, or after vfork. */
__attribute__((constructor)) static void look_up_next(void) {
    next_execve();
    next_execvpe();
    next_fexecve();
}

static int after_failure(bool has_dumped, int result) {
    if (has_dumped)
        pc_process_resume_after_exec();
    return result;
}

static int exec_path(const char *path, char *const args[], char *const env[]) {
    /* A shell tries every folder of PATH in this way. */
    bool has_dumped =
        faccessat(AT_FDCWD, path, X_OK, AT_EACCESS) == 0 && pc_process_dump_before_exec();
    return after_failure(has_dumped, next_execve()(path, args, env));
}

static int exec_search(const char *file, char *const args[], char *const env[]) {
    bool has_dumped = pc_process_dump_before_exec();
    return after_failure(has_dumped, next_execvpe()(file, args, env));
}

/* The arguments are `first` and those of `rest` up to a NULL, after which may come an environment.
 */
static int exec_list(__typeof__(execve) *exec, const char *path, const char *first, va_list rest,
                     bool has_env) {
    size_t count = 1;
    va_list counted;
    va_copy(counted, rest);
    for (const char *arg = first; arg; arg = va_arg(counted, const char *))
        count++;
    va_end(counted);
    const char **args = __builtin_alloca(count * sizeof *args);
    args[0] = first;
    for (size_t i = 1; i < count; i++)
        args[i] = va_arg(rest, const char *);
    return exec(path, (char *const *)args, has_env ? va_arg(rest, char *const *) : environ);
}

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)

PC_WRAPPER int execve(const char *path, char *const args[], char *const env[]) {
    return exec_path(path, args, env);
}

PC_WRAPPER int execv(const char *path, char *const args[]) {
    return exec_path(path, args, environ);
}

PC_WRAPPER int execvpe(const char *file, char *const args[], char *const env[]) {
    return exec_search(file, args, env);
}

PC_WRAPPER int execvp(const char *file, char *const args[]) {
    return exec_search(file, args, environ);
}

PC_WRAPPER int fexecve(int fd, char *const args[], char *const env[]) {
    bool has_dumped = pc_process_dump_before_exec();
    return after_failure(has_dumped, next_fexecve()(fd, args, env));
}

#if __GLIBC_PREREQ(2, 34)
PC_WRAPPER int execveat(int fd, const char *path, char *const args[], char *const env[],
                        int flags) {
    bool has_dumped = pc_process_dump_before_exec();
    return after_failure(has_dumped, (int)syscall(SYS_execveat, fd, path, args, env, flags));
}
#endif

#define LIST_WRAPPER(name, exec, has_env)                                                          \
    PC_WRAPPER int name(const char *path, const char *first, ...) {                                \
        va_list rest;                                                                              \
        va_start(rest, first);                                                                     \
        int result = exec_list(exec, path, first, rest, has_env);                                  \
        va_end(rest);                                                                              \
        return result;                                                                             \
    }

LIST_WRAPPER(execl, exec_path, false)
LIST_WRAPPER(execle, exec_path, true)
LIST_WRAPPER(execlp, exec_search, false)

// NOLINTEND(readability-inconsistent-declaration-parameter-name)
