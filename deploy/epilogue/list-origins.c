/* Tells the epilogue whose dumps these are. It reads paths, each ended by a NUL, and prints a line
 * for each: "final JOB", "unfinished JOB", "child JOB", "merged", or "unknown". */
#include "base/atomic_file.h"
#include "job/input/probe.h"
#include "job/input/select_job.h"

#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>

/* A writer fills the origin's file after the dump's, so a younger dump is another program's. */
static bool read_beside(const char *path, pc_origin *origin) {
    enum { LEEWAY_SECONDS = 1 };
    pc_path beside;
    pc_error err;
    struct stat dump;
    struct stat line;
    return pc_path_hidden_beside(path, PC_ORIGIN_SUFFIX, &beside, &err) && stat(path, &dump) == 0 &&
           stat(beside.text, &line) == 0 && dump.st_mtime <= line.st_mtime + LEEWAY_SECONDS &&
           pc_origin_read_beside(path, origin, &(pc_error){0}, &err) && origin->is_known;
}

static void describe(const char *path) {
    pc_probe_result seen = {0};
    pc_origin *origin = &seen.origin;
    bool is_seen = pc_probe_file(path, &seen, &(pc_error){0});
    if (is_seen && !origin->is_known && seen.ranks.len)
        puts("merged");
    else if (!is_seen || (!origin->is_known && !read_beside(path, origin)) ||
             strpbrk(origin->job, "\n/"))
        puts("unknown"); /* the job will name a folder */
    else if (origin->is_child)
        printf("child %s\n", origin->job);
    else
        printf("%s %s\n", origin->is_final ? "final" : "unfinished", origin->job);
    pc_rankset_free(&seen.ranks);
}

int main(void) {
    char *path = NULL;
    size_t size = 0;
    while (getdelim(&path, &size, '\0', stdin) > 0)
        describe(path);
    free(path);
    return fflush(stdout) != 0;
}
