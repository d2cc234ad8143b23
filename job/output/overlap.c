#include "job/output/overlap.h"

#include "base/atomic_file.h"
#include "base/env/path_pattern.h"
#include "job/input/file_name.h"
#include "job/input/probe.h"

#include <errno.h>
#include <unistd.h>

static bool may_replace(const pc_candidates *files, size_t index, pc_replaceable allowed) {
    const pc_candidate *file = &files->items[index];
    if (allowed == PC_REPLACE_ANY || file->found_by == PC_NAMED)
        return allowed == PC_REPLACE_ANY;
    if (allowed == PC_REPLACE_PICTURE)
        return pc_bytes_ends(pc_bytes_of(file->real), ".svg");
    bool is_numbered =
        file->rank != PC_NONE || (file->kind != PC_FILE_FOREIGN &&
                                  pc_candidate_is_in_series(files->items, files->len, index));
    return file->is_merged || !is_numbered;
}

static bool mark(pc_file_list *listing, size_t index, pc_replaceable allowed, pc_error *err) {
    pc_candidate *file = &listing->files.items[index];
    if (allowed != PC_REPLACE_ANY && !file->is_probed &&
        !pc_probe(file, false, &listing->arena, err))
        return false;
    if (may_replace(&listing->files, index, allowed)) {
        file->history = PC_IS_OUTPUT;
        return true;
    }
    if (!pc_candidate_is_known(file, err))
        return false;
    return pc_fail(err, PC_ERR_USAGE, "%s is both an input and the output%s", file->path,
                   allowed == PC_REPLACE_PICTURE ? ""
                                                 : "; --append adds the other inputs to it, and "
                                                   "--force replaces it without reading it");
}

static bool is_here(const pc_candidate *file) {
    return file->directory != PC_NONE && (file->node == 0 || file->node == PC_NONE);
}

/* A transient error may have kept a dump from being found among the inputs. */
static bool spare_unfound(pc_file_list *listing, const char *path, pc_error *err) {
    for (size_t i = 0; i < listing->patterns.len; i++) {
        const pc_pattern_result *pattern = &listing->patterns.items[i];
        pc_candidate old;
        if (!pattern->is_transient)
            continue;
        if (!pc_probe_path(&old, path, &listing->arena, err))
            return false;
        return !pc_candidate_is_dump(&old) ||
               pc_fail(err, PC_ERR_IO, "%s may be one of the inputs: cannot search %s", path,
                       pattern->problem);
    }
    return true;
}

bool pc_mark_output(pc_file_list *listing, const char *path, pc_replaceable allowed,
                    pc_error *err) {
    pc_path target;
    if (pc_file_is_stream(path))
        return true;
    if (!pc_path_resolve(path, &target, err))
        return false;
    for (size_t i = 0; i < listing->files.len; i++) {
        const pc_candidate *file = &listing->files.items[i];
        const char *name = pc_path_base(file->real);
        bool may_be_output = strcmp(name, pc_path_base(path)) == 0 ||
                             strcmp(name, pc_path_base(target.text)) == 0 || file->is_merged;
        bool is_output = false;
        if (is_here(file) && may_be_output &&
            !pc_path_leads_to(file->real, &target, &is_output, err))
            return false;
        if (is_output && !mark(listing, i, allowed, err))
            return false;
    }
    return allowed == PC_REPLACE_ANY || spare_unfound(listing, path, err);
}

static bool is_rank_output(const pc_candidate *file, const char *pattern, bool *is, pc_error *err) {
    pc_bytes name = pc_bytes_of(pc_path_base(pattern));
    pc_captures captures = {.rank = pc_pattern_has_rank(name) ? PC_NONE : file->rank};
    *is = false;
    if (!pc_pattern_match(name, pc_bytes_of(pc_path_base(file->real)), &captures))
        return true;
    pc_buffer path = {0};
    pc_path input;
    bool ok;
    if (!pc_pattern_fill(pattern, captures.rank, &path, err))
        ok = err->code != PC_ERR_NOMEM;
    else if (!pc_path_resolve(file->real, &input, err))
        ok = pc_path_is_to_blame(errno);
    else
        ok = pc_path_leads_to(pc_buffer_text(&path), &input, is, err);
    pc_buffer_free(&path);
    return ok;
}

bool pc_mark_rank_outputs(pc_file_list *listing, const char *pattern, pc_replaceable allowed,
                          pc_error *err) {
    for (size_t i = 0; i < listing->files.len; i++) {
        bool is_output;
        if (!is_rank_output(&listing->files.items[i], pattern, &is_output, err))
            return false;
        if (is_output && !mark(listing, i, allowed, err))
            return false;
    }
    return true;
}

/* Whether the shell, and not profconcat, may have expanded the inputs. */
static bool names_only_files(const pc_merge_options *options, const pc_file_list *listing) {
    for (size_t i = 0; i < options->inputs.len; i++)
        if (options->inputs.items[i][0] == '@')
            return false;
    for (size_t i = 0; i < listing->patterns.len; i++)
        if (listing->patterns.items[i].is_pattern)
            return false;
    return true;
}

static bool is_named_like_inputs(const pc_file_list *listing, const char *path) {
    for (size_t i = 0; i < listing->files.len; i++) {
        const char *input = listing->files.items[i].path;
        size_t folder = (size_t)(pc_path_base(input) - input);
        if (pc_path_base(path) == path + folder && strncmp(input, path, folder) == 0 &&
            pc_name_compare_series(input, path) == 0)
            return true;
    }
    return false;
}

bool pc_check_output_is_meant(pc_file_list *listing, const pc_merge_options *options,
                              const char *path, bool is_readable, bool is_last_word,
                              pc_error *err) {
    bool exists;
    if (options->force || options->append || pc_file_is_stream(path))
        return true;
    if (!pc_path_exists(path, &exists, err))
        return false;
    bool is_expanded = names_only_files(options, listing);
    if (exists && is_expanded && is_last_word)
        return pc_fail(err, PC_ERR_USAGE,
                       "%s exists, and may be the last of the dumps; name the output "
                       "with -o, or give --force to replace it or --append to add to it",
                       path);
    bool may_be_dump = is_expanded && is_named_like_inputs(listing, path);
    /* Some file systems call every file executable, and an earlier picture is no profile either. */
    bool may_be_program = is_last_word && (pc_bytes_ends(pc_bytes_of(path), ".py") ||
                                           (is_readable && access(path, X_OK) == 0));
    pc_candidate old;
    if (!exists || (!may_be_dump && !may_be_program))
        return true;
    if (!pc_probe_path(&old, path, &listing->arena, err))
        return false;
    if (may_be_dump && pc_candidate_is_dump(&old))
        return pc_fail(err, PC_ERR_USAGE,
                       "%s seems to be one of the dumps; give --force to replace it or --append "
                       "to add to it",
                       path);
    if (may_be_program && old.kind == PC_FILE_FOREIGN)
        return pc_fail(err, PC_ERR_USAGE, "%s seems to be a program; give --force to replace it",
                       path);
    return true;
}
