#include "job/attach/processes.h"

#include "base/atomic_file.h"
#include "base/env/launcher.h"
#include "base/env/process.h"
#include "base/intern.h"
#include "base/rankset.h"

#include <dirent.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

static pc_bytes base_of(pc_bytes path) {
    const uint8_t *slash = path.len ? memrchr(path.data, '/', path.len) : NULL;
    return slash ? pc_bytes_slice(path, (size_t)(slash - path.data) + 1, path.len) : path;
}

static bool is_called(pc_bytes path, const char *name) {
    pc_bytes base = base_of(path);
    if (pc_bytes_is(base, name))
        return true;
    base.len -= pc_bytes_ends(base, ".py") ? strlen(".py") : 0;
    return pc_bytes_is(base, name);
}

/* Python's script or module, also behind `-m profconcat` or `-m mpi4py` with their options. */
static bool runs_script(pc_bytes words, const char *name) {
    bool is_wrapped = false;
    while (words.len) {
        pc_bytes word = pc_bytes_split(&words, 0);
        if (pc_bytes_is(word, "-W") || pc_bytes_is(word, "-X")) {
            pc_bytes_split(&words, 0);
        } else if (pc_bytes_is(word, "-c")) {
            return false;
        } else if (pc_bytes_is(word, "-m")) {
            is_wrapped = true;
        } else if (!pc_bytes_starts(word, "-")) {
            if (is_called(word, name))
                return true;
            if (!is_wrapped || pc_bytes_ends(word, ".py"))
                return false;
        }
    }
    return false;
}

static bool has_name(long pid, const char *name, pc_buffer *scratch) {
    char link[64];
    pc_path program = {0};
    snprintf(link, sizeof link, "/proc/%ld/exe", pid);
    if (readlink(link, program.text, sizeof program.text - 1) > 0 &&
        strcmp(pc_path_base(program.text), name) == 0)
        return true;
    if (!pc_process_read(pid, "cmdline", scratch))
        return false;
    pc_bytes words = pc_buffer_bytes(scratch);
    pc_bytes first = base_of(pc_bytes_split(&words, 0));
    return pc_bytes_is(first, name) ||
           (pc_bytes_starts(first, "python") && runs_script(words, name));
}

/* By its real user, since /proc gives a process that may not be traced to root. */
static bool is_ours(long pid, pc_buffer *scratch) {
    const char *line =
        pc_process_read(pid, "status", scratch) ? strstr(pc_buffer_text(scratch), "\nUid:") : NULL;
    return line && strtoul(line + strlen("\nUid:"), NULL, 10) == getuid();
}

static bool is_of_other_host(long pid) {
    char path[64];
    snprintf(path, sizeof path, "/proc/%ld/ns/uts", pid);
    struct stat own;
    struct stat theirs;
    return stat("/proc/self/ns/uts", &own) == 0 && stat(path, &theirs) == 0 &&
           own.st_ino != theirs.st_ino;
}

static bool is_of_other_job(pc_bytes environment) {
    static const char *const variables[] = {"SLURM_JOB_ID", "PBS_JOBID", "LSB_JOBID"};
    for (size_t i = 0; i < PC_COUNT(variables); i++) {
        const char *own = pc_setting(variables[i]);
        pc_bytes theirs = pc_environment_value(environment, variables[i]);
        if (own && theirs.len && !pc_bytes_is(theirs, own))
            return true;
    }
    return false;
}

static uint64_t launch_of(pc_bytes environment) {
    static const char *const variables[] = {"PMIX_NAMESPACE", "SLURM_JOB_ID",
                                            "SLURM_STEP_ID",  "FLUX_JOB_ID",
                                            "PALS_APID",      "TORCHELASTIC_RUN_ID"};
    uint64_t hash = 0;
    for (size_t i = 0; i < PC_COUNT(variables); i++)
        hash = pc_hash_bytes(pc_environment_value(environment, variables[i]), hash);
    return hash;
}

static bool consider(long pid, const char *name, pc_buffer *scratch, pc_found_processes *found) {
    if (pid == getpid() || !is_ours(pid, scratch) || !has_name(pid, name, scratch))
        return true;
    pc_process process = pc_process_find(pid);
    pc_process_read(pid, "environ", scratch);
    pc_bytes environment = pc_buffer_bytes(scratch);
    if (!process.is_running || is_of_other_job(environment))
        return true;
    pc_launcher launcher = pc_launcher_of_environment(environment);
    return PC_PUSH(*found, (pc_found_process){pid, process.parent, process.start_ticks,
                                              launch_of(environment),
                                              launcher.name ? launcher.rank : -1, launcher.size});
}

static bool descends_from_peer(const pc_found_processes *found, const pc_found_process *process) {
    for (long pid = process->parent; pid > 1; pid = pc_process_find(pid).parent)
        for (size_t i = 0; i < found->len; i++)
            if (found->items[i].pid == pid)
                return found->items[i].rank == process->rank &&
                       found->items[i].launch == process->launch;
    return false;
}

static int newest_first(const void *left, const void *right) {
    const pc_found_process *a = left;
    const pc_found_process *b = right;
    if ((a->rank < 0) != (b->rank < 0))
        return a->rank < 0 ? 1 : -1;
    if (a->is_worker != b->is_worker)
        return a->is_worker ? 1 : -1;
    return a->start_ticks != b->start_ticks ? PC_ORDER(b->start_ticks, a->start_ticks)
                                            : PC_ORDER(b->pid, a->pid);
}

static int by_rank(const void *left, const void *right) {
    const pc_found_process *a = left;
    const pc_found_process *b = right;
    return a->rank != b->rank ? PC_ORDER(a->rank, b->rank) : newest_first(right, left);
}

/* Some launchers give their launches no id, and then only a repeated rank tells them apart. */
static bool keep_newest_launch(pc_found_processes *found, size_t *left_out) {
    PC_SORT(*found, newest_first);
    const pc_found_process newest = found->items[0];
    pc_found_processes kept = {found->items};
    pc_rankset ranks = {0};
    bool ok = true;
    for (size_t i = 0; ok && i < found->len; i++) {
        pc_found_process process = found->items[i];
        if (process.rank < 0 && newest.rank >= 0) /* such as the launcher itself */
            continue;
        bool is_ranked = process.rank >= 0 && !process.is_worker;
        if (process.launch != newest.launch ||
            (process.is_worker && !descends_from_peer(&kept, &process)) ||
            (is_ranked && pc_rankset_has(&ranks, (uint32_t)process.rank))) {
            ++*left_out;
            continue;
        }
        kept.items[kept.len++] = process;
        ok = !is_ranked || pc_rankset_add(&ranks, (uint32_t)process.rank);
    }
    found->len = kept.len;
    pc_rankset_free(&ranks);
    PC_SORT(*found, by_rank);
    return ok;
}

bool pc_processes_find(const char *name, bool is_one_of_many, pc_found_processes *found,
                       size_t *left_out, pc_error *err) {
    DIR *table = opendir("/proc");
    if (!table)
        return pc_fail_errno(err, "cannot list the processes in /proc");
    pc_buffer scratch = {0};
    bool ok = true;
    for (const struct dirent *entry; ok && (entry = readdir(table));) {
        long pid = strtol(entry->d_name, NULL, 10);
        if (pid > 0 && !(is_one_of_many && is_of_other_host(pid)))
            ok = consider(pid, pc_path_base(name), &scratch, found);
    }
    closedir(table);
    ok = ok && !scratch.failure;
    pc_buffer_free(&scratch);
    for (size_t i = 0; ok && i < found->len; i++)
        found->items[i].is_worker = descends_from_peer(found, &found->items[i]);
    return (ok && (!found->len || keep_newest_launch(found, left_out))) || pc_fail_nomem(err);
}
