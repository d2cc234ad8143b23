#include "job/input/explain.h"

#include "base/sort.h"
#include "base/text.h"
#include "proto/io/json/document.h"

#include <errno.h>
#include <inttypes.h>

const char *pc_explain_rank_source(const pc_decision *decision) {
    return decision->rank_source == PC_RANK_FROM_PLACE  ? ", by the order of the names"
           : decision->rank_source == PC_RANK_FROM_NAME ? ", by the number in its name"
                                                        : "";
}

static void add_use(const pc_candidate *file, const pc_decision *decision, pc_buffer *out) {
    if (decision->rank == PC_NONE) {
        pc_buffer_add_text(out, "used, as a merge of several ranks");
        return;
    }
    pc_buffer_printf(out, "used as %srank %" PRIu32, file->is_child ? "a child of " : "",
                     decision->rank);
    if (*file->job)
        pc_buffer_printf(out, " of the job '%s'", file->job);
    static const char *const firm[] = {[PC_RANK_FROM_ORIGIN] = ", by its origin",
                                       [PC_RANK_FROM_CONTENT] = ", as recorded in the file",
                                       [PC_RANK_FROM_PATTERN] = ", by the pattern's %d",
                                       [PC_RANK_FROM_MARKER] = ", as recorded by an earlier merge"};
    pc_buffer_add_text(out, pc_decision_is_firm(decision) ? firm[decision->rank_source]
                                                          : pc_explain_rank_source(decision));
    if (file->kind == PC_FILE_BROKEN || file->kind == PC_FILE_JSON)
        pc_buffer_add_text(out, ", if it can be read");
}

static const char *text_reason(const pc_candidate *file) {
    if (file->kind == PC_FILE_FOLDED)
        return "folded stacks that may have been made from the dumps beside it; name it on its own "
               "to add it";
    return file->kind == PC_FILE_BARE_TEXT
               ? "text with no call paths; if it is folded stacks, name it on its own or with %d"
               : "text that may only look like folded stacks; if it is a profile, name it on its "
                 "own, with %d, or as NAME.folded";
}

static void add_superseded(const pc_candidate *file, const pc_decision *decision,
                           const pc_candidate *other, pc_buffer *out) {
    if (file->is_merged && (!other->is_merged || decision->is_loss))
        pc_buffer_printf(out, "an earlier merge of the data in %s and others%s", other->path,
                         decision->is_loss ? ", and of more that no other input has" : "");
    else if (other->is_merged)
        pc_buffer_printf(out, "%s has its data", other->path);
    else
        pc_buffer_printf(out, "%s is the latest dump of the same process", other->path);
}

static void add_reason(const pc_candidates *files, size_t index, const pc_decision *decision,
                       pc_buffer *out) {
    static const char *const plain[] = {
        [PC_SKIP_OUTPUT] = "it is the output",
        [PC_SKIP_IN_JOURNAL] = "an earlier --remove has put its data into the output",
        [PC_SKIP_SUM] = "it equals the sum of the dumps beside it; name it on its own to add it",
        [PC_SKIP_OLDER_JOB] = "it belongs to an older job",
        [PC_SKIP_OTHER_JOB] = "it belongs to another job",
        [PC_SKIP_OTHER_RANK] = "its rank is not in --ranks",
        [PC_SKIP_MERGE] = "an earlier merge of the same ranks as the dumps beside it",
        [PC_SKIP_OLDER_MERGE] = "an older merge of the same ranks; name it on its own to add it",
        [PC_SKIP_SUPERSEDED] = "another file has its data",
        [PC_SKIP_RUNNING] = "its process still runs, so --remove leaves it for a later merge",
        [PC_SKIP_IN_OUTPUT] = "the output has its data already"};
    const pc_candidate *file = &files->items[index];
    const pc_candidate *other = decision->other == PC_NONE ? NULL : &files->items[decision->other];
    if (decision->kind == PC_SKIP_FOREIGN)
        pc_buffer_add_text(out, file->kind == PC_FILE_JSON ? PC_JSON_NO_PROFILE : file->problem);
    else if (decision->kind == PC_SKIP_TEXT)
        pc_buffer_add_text(out, text_reason(file));
    else if (decision->kind == PC_SKIP_COPY)
        pc_buffer_printf(out, "a %s of %s", decision->is_loss ? "backup" : "copy",
                         other ? other->path : "data that is already included");
    else if (decision->kind == PC_SKIP_SUPERSEDED && other)
        add_superseded(file, decision, other, out);
    else if (decision->kind == PC_SKIP_IN_OUTPUT && decision->is_loss)
        pc_buffer_add_text(out, "the output already has a part of this file's data, which would be "
                                "counted twice; merge all the dumps into a new output");
    else
        pc_buffer_add_text(out, plain[decision->kind]);
    if (decision->kind == PC_SKIP_MERGE && decision->is_loss)
        pc_buffer_add_text(out, ", and of more ranks whose dumps are not here");
}

static bool is_first_mention(pc_strings *told, const char *subject) {
    size_t known = told ? told->len : 0;
    return !told || pc_strings_intern(told, pc_bytes_of(subject)) >= known;
}

/* Files that are left out in bulk get one line for all, or none. */
static bool is_bulk(const pc_candidate *file, const pc_decision *decision) {
    return decision->kind == PC_SKIP_OTHER_RANK || decision->kind == PC_SKIP_IN_JOURNAL ||
           decision->kind == PC_SKIP_OLDER_JOB ||
           (decision->kind == PC_SKIP_OTHER_JOB && !file->is_merged) ||
           (decision->kind == PC_SKIP_IN_OUTPUT && !decision->is_loss);
}

static int compare_jobs(const void *left, const void *right) {
    const pc_candidate *a = *(const pc_candidate *const *)left;
    const pc_candidate *b = *(const pc_candidate *const *)right;
    int order = pc_natural_compare(a->job, b->job);
    return order ? order : pc_natural_compare(a->path, b->path);
}

static void explain_job(const pc_candidate *const *dumps, size_t count, bool is_older,
                        pc_warnings *warnings) {
    pc_rankset ranks = {0};
    pc_buffer text = {0};
    for (size_t i = 0; i < count; i++)
        if (dumps[i]->rank != PC_NONE)
            pc_rankset_add(&ranks, dumps[i]->rank);
    if (ranks.len)
        pc_rankset_describe(&ranks, &text);
    pc_buffer_printf(&text, "%s%s", ranks.len ? ": " : "", dumps[0]->path);
    if (strcmp(dumps[0]->path, dumps[count - 1]->path) != 0)
        pc_buffer_printf(&text, " and %zu more", count - 1);
    pc_warn(warnings, is_older ? PC_LOSS : PC_NOTE, "left out the %s job '%s' (%s)%s",
            is_older ? "older" : "other", dumps[0]->job, pc_message_part(&text),
            is_older ? "; --job ID chooses a job, and --job all takes all" : "");
    pc_rankset_free(&ranks);
    pc_buffer_free(&text);
}

/* NOLINTBEGIN(bugprone-sizeof-expression): vectors of pointers */
static void explain_jobs(const pc_candidates *files, const pc_decision *decisions,
                         pc_decision_kind kind, pc_strings *told, pc_warnings *warnings) {
    PC_VECTOR(const pc_candidate *) dumps = {0};
    for (size_t i = 0; i < files->len; i++)
        if (decisions[i].kind == kind && !files->items[i].is_merged &&
            !PC_PUSH(dumps, &files->items[i]))
            warnings->lines.failure = ENOMEM;
    PC_SORT(dumps, compare_jobs);
    for (size_t first = 0, end = 0; first < dumps.len; first = end) {
        const char *job = dumps.items[first]->job;
        while (end < dumps.len && strcmp(dumps.items[end]->job, job) == 0)
            end++;
        if (is_first_mention(told, job))
            explain_job(dumps.items + first, end - first, kind == PC_SKIP_OLDER_JOB, warnings);
    }
    free(dumps.items);
}
/* NOLINTEND(bugprone-sizeof-expression) */

void pc_explain(const pc_candidates *files, const pc_decision *decisions, bool explains_all,
                pc_strings *told, pc_warnings *warnings) {
    pc_buffer text = {0};
    size_t held = 0;
    for (size_t i = 0; i < files->len; i++) {
        const pc_decision *decision = &decisions[i];
        bool is_usual = decision->kind == PC_USE || is_bulk(&files->items[i], decision);
        warnings->has_loss |= decision->is_loss;
        held += decision->kind == PC_SKIP_IN_OUTPUT && !decision->is_loss;
        if (is_usual && !explains_all)
            continue;
        text.len = 0;
        pc_buffer_printf(&text, "%s: %s", files->items[i].path,
                         decision->kind == PC_USE ? "" : "left out: ");
        if (decision->kind == PC_USE)
            add_use(&files->items[i], decision, &text);
        else
            add_reason(files, i, decision, &text);
        pc_warning_level level = explains_all ? PC_EXPLANATION : PC_NOTE;
        if (is_first_mention(told, pc_message_part(&text)))
            pc_warn(warnings, decision->is_loss && !is_usual ? PC_LOSS : level, "%s",
                    pc_message_part(&text));
    }
    pc_buffer_free(&text);
    explain_jobs(files, decisions, PC_SKIP_OLDER_JOB, told, warnings);
    explain_jobs(files, decisions, PC_SKIP_OTHER_JOB, told, warnings);
    if (held && !told)
        pc_warn(warnings, PC_NOTE, "left out %zu file%s whose data the output has already", held,
                pc_plural(held));
}
