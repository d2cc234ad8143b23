/* Tells the epilogue whose dumps these are, from the same probe that feeds the resolver. It reads
 * paths, each ended by a NUL, and prints a line for each: "final JOB", "unfinished JOB",
 * "child JOB", "merged", or "unknown". */
#include "base/atomic_file.h"
#include "job/input/probe.h"

#include <stdio.h>
#include <stdlib.h>

/* A writer fills the side file after the dump, so a younger dump is another program's. */
static bool has_stale_side_file(const pc_candidate *file) {
    const uint64_t leeway_ns = 2000000000;
    pc_path beside;
    struct stat status;
    if (file->side_file != PC_SIDE_FILE_PRESENT)
        return false;
    if (!pc_path_hidden_beside(file->real, PC_ORIGIN_SUFFIX, &beside, &(pc_error){0}) ||
        stat(beside.text, &status) != 0)
        return true;
    return file->id.modified > pc_file_id_of(&status).modified + leeway_ns;
}

static void describe(const char *path) {
    pc_arena arena = {0};
    pc_candidate file;
    bool is_known = pc_probe_path(&file, path, &arena, &(pc_error){0});
    if (is_known && file.is_merged)
        puts("merged");
    else if (!is_known || !file.has_origin || has_stale_side_file(&file) ||
             strpbrk(file.job, "\n/"))
        puts("unknown"); /* the job will name a folder */
    else
        printf("%s %s\n",
               file.is_child   ? "child"
               : file.is_final ? "final"
                               : "unfinished",
               file.job);
    pc_arena_free(&arena);
}

int main(void) {
    char *path = NULL;
    size_t size = 0;
    while (getdelim(&path, &size, '\0', stdin) > 0)
        describe(path);
    free(path);
    return fflush(stdout) != 0;
}
