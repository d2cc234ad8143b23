#include "base/env/job_parent.h"

#include "base/env/process.h"

#include <stdio.h>
#include <unistd.h>

static const char shells[] = "sh bash dash ash ksh mksh zsh csh tcsh fish nu xonsh";
/* These stand between a command and whoever started it. */
static const char wrappers[] = "timeout time uv";
/* These run many commands, often each through a shell of its own. */
static const char fan_outs[] = "xargs parallel make gmake";

/* Since Python 3.13's later releases, the fork server's code begins with another import. */
static bool is_spawned_by_multiprocessing(const pc_buffer *words) {
    static const char plain[] = "\0-c\0from multiprocessing.";
    static const char with_import[] = "\0-c\0import sys; from multiprocessing.";
    return memmem(words->data, words->len, plain, sizeof plain - 1) ||
           memmem(words->data, words->len, with_import, sizeof with_import - 1);
}

/* Whether the process is a fork of `parent`, or one that Python's multiprocessing has spawned. */
static bool is_worker(long pid, long parent) {
    pc_buffer own = {0};
    pc_buffer parents = {0};
    bool is_read = pc_process_read(pid, "cmdline", &own) && own.len &&
                   pc_process_read(parent, "cmdline", &parents);
    bool is = is_read && (pc_bytes_equal(pc_buffer_bytes(&own), pc_buffer_bytes(&parents)) ||
                          is_spawned_by_multiprocessing(&own));
    pc_buffer_free(&own);
    pc_buffer_free(&parents);
    return is;
}

long pc_main_process(void) {
    long pid = getpid();
    for (long parent = getppid(); is_worker(pid, parent); parent = pc_process_find(parent).parent)
        pid = parent;
    return pid;
}

static bool reads_terminal(long pid) {
    char path[64];
    char target[64] = "";
    snprintf(path, sizeof path, "/proc/%ld/fd/0", pid);
    return readlink(path, target, sizeof target - 1) > 0 &&
           (pc_bytes_starts(pc_bytes_of(target), "/dev/pts/") || strstr(target, "/dev/tty"));
}

typedef enum { RUNS_SCRIPT, READS_INPUT, TOLD_INTERACTIVE } shell_mode;

static shell_mode parse_shell_arguments(pc_bytes words) {
    bool takes_input = false;
    pc_bytes_split(&words, 0);
    while (words.len) {
        pc_bytes word = pc_bytes_split(&words, 0);
        bool is_long = pc_bytes_starts(word, "--");
        if (!pc_bytes_starts(word, "-") && !pc_bytes_starts(word, "+"))
            return takes_input ? READS_INPUT : RUNS_SCRIPT;
        if (is_long ? pc_bytes_is(word, "--interactive") : pc_bytes_find(word, "i") != NULL)
            return TOLD_INTERACTIVE;
        takes_input |= !is_long && pc_bytes_find(word, "s");
        if (is_long ? pc_bytes_ends(word, "file")
                    : pc_bytes_ends(word, "o") || pc_bytes_ends(word, "O"))
            pc_bytes_split(&words, 0); /* the value of --rcfile, --init-file or -o */
    }
    return READS_INPUT;
}

bool pc_is_interactive_shell(long pid, long child) {
    if (!pc_process_is_named(pid, shells))
        return false;
    pc_buffer words = {0};
    pc_process_read(pid, "cmdline", &words);
    shell_mode mode = parse_shell_arguments(pc_buffer_bytes(&words));
    pc_buffer_free(&words);
    if (mode != READS_INPUT)
        return mode == TOLD_INTERACTIVE;
    /* A loop at the prompt may have redirected the input, but it still has job control. */
    pc_process shell = pc_process_find(pid);
    return reads_terminal(pid) || (shell.terminal && shell.group != pc_process_find(child).group);
}

/* The parent, but for wrappers and subshells; 0 if that is an interactive shell. `*child` becomes
 * the last process below it. */
static long find_starter(long *child) {
    long parent = pc_process_find(*child).parent;
    for (; pc_process_is_named(parent, wrappers); parent = pc_process_find(parent).parent)
        *child = parent;
    bool is_shell = pc_process_is_named(parent, shells);
    bool is_subshell = false;
    while (is_shell) {
        long above = pc_process_find(parent).parent;
        if (!is_worker(parent, above))
            break;
        is_subshell = true;
        if (pc_is_interactive_shell(above, parent)) /* as in (a & b & wait), which is one command */
            return parent;
        *child = parent;
        parent = above;
    }
    return !is_subshell && pc_is_interactive_shell(parent, *child) ? 0 : parent;
}

/* Only a process that began a session can have left that of its parent. */
static bool is_orphan(long pid, long parent) {
    long session = pc_process_find(pid).session;
    return session != pc_process_find(parent).session && (session != pid || parent == 1);
}

uint64_t pc_sibling_key(long pid) {
    long parent = find_starter(&pid);
    if (!parent)
        return 0;
    if (is_orphan(pid, parent)) /* what a script left running is still in the script's group */
        return pc_process_key(pc_process_find(pid).group);
    long shell = parent;
    long above = pc_process_is_named(shell, shells) ? find_starter(&shell) : 0;
    return pc_process_key(pc_process_is_named(above, fan_outs) ? above : parent);
}
