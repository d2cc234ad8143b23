#include "job/read/diagnostics.h"

#include "analysis/path_mismatch.h"
#include "analysis/unknown_ranks.h"
#include "base/env/launcher.h"
#include "base/text.h"
#include "job/input/explain.h"
#include "merge/lookup.h"
#include "merge/unit_check.h"

#include <inttypes.h>

static int compare_groups(const void *left, const void *right, void *decisions) {
    uint32_t a = ((const pc_file_status *)left)->index;
    uint32_t b = ((const pc_file_status *)right)->index;
    const pc_decision *of = decisions;
    return of[a].group != of[b].group ? PC_ORDER(of[a].group, of[b].group) : PC_ORDER(a, b);
}

static void name_file(const pc_resolution *resolution, uint32_t index, pc_buffer *out) {
    const pc_file_list *listing = resolution->listing;
    const pc_candidate *file = &listing->files.items[index];
    const pc_decision *decision = &resolution->decisions[index];
    pc_buffer_add_text(out, file->path);
    if (file->directory != PC_NONE && listing->directories.items[file->directory].node > 0)
        pc_buffer_printf(out, " on %s", listing->directories.items[file->directory].host);
    if (decision->rank != PC_NONE && (file->rank != PC_NONE || resolution->sources->len > 1))
        pc_buffer_printf(out, " (rank %" PRIu32 "%s)", decision->rank,
                         pc_explain_rank_source(decision));
}

size_t pc_diagnose_files(const pc_resolution *resolution, pc_file_statuses *statuses,
                         pc_warnings *warnings) {
    if (statuses->list.len)
        qsort_r(statuses->list.items, statuses->list.len, sizeof(pc_file_status), compare_groups,
                (void *)resolution->decisions);
    size_t added = 0;
    pc_buffer name = {0};
    for (size_t i = 0; i < statuses->list.len; i++) {
        const pc_file_status *status = &statuses->list.items[i];
        added += status->outcome != PC_FAILED && status->outcome != PC_SKIPPED;
        if (!pc_file_status_is_flawed(status) && !status->remark)
            continue;
        name.len = 0;
        name_file(resolution, status->index, &name);
        const char *text = pc_buffer_text(&name);
        text = name.failure ? resolution->listing->files.items[status->index].path : text;
        if (pc_file_status_is_flawed(status))
            pc_warn(warnings, PC_LOSS, "%s: %s: %s", text,
                    status->outcome == PC_FAILED ? "left out" : "partial, only partly read",
                    status->remark ? status->remark : "the file is cut");
        else
            pc_warn(warnings, PC_NOTE, "%s: %s", text, status->remark);
    }
    pc_buffer_free(&name);
    return added;
}

typedef struct {
    double modified;
    const char *path;
    uint32_t rank;
} dated;

static int newest_first(const void *a, const void *b) {
    return PC_ORDER(((const dated *)b)->modified, ((const dated *)a)->modified);
}

/* How many files are of the newest group. Ranks of one job may well end minutes apart, so a short
 * gap counts only if the older files are just those that a smaller job would not overwrite. */
static size_t newest_group(const dated *files, size_t len) {
    enum { SHORT_GAP = 30, LONG_GAP = 1800, GAP_PER_SPAN = 4 };
    for (size_t end = 1; end < len; end++) {
        double gap = files[end - 1].modified - files[end].modified;
        if (gap < SHORT_GAP || gap < GAP_PER_SPAN * (files[0].modified - files[end - 1].modified))
            continue;
        uint32_t highest_new = 0;
        uint32_t lowest_old = PC_NONE;
        for (size_t i = 0; i < len; i++) {
            highest_new = i < end ? PC_MAX(highest_new, files[i].rank) : highest_new;
            lowest_old = i < end ? lowest_old : PC_MIN(lowest_old, files[i].rank);
        }
        if (gap >= LONG_GAP || (lowest_old > highest_new && end > 1))
            return end;
    }
    return len;
}

static void warn_of_age(const dated *old, size_t count, double gap, pc_warnings *warnings) {
    pc_rankset ranks = {0};
    pc_buffer text = {0};
    for (size_t i = 0; i < count; i++)
        pc_rankset_add(&ranks, old[i].rank);
    pc_rankset_describe(&ranks, &text);
    bool hours = gap >= 7200;
    pc_warn(warnings, PC_WARNING,
            "the modification times fall into separate groups: %zu file%s (%s, such as %s) %s at "
            "least %.0f %s older than the rest, and may be stale, left over from an earlier job",
            count, pc_plural(count), pc_message_part(&text), old[0].path, count == 1 ? "is" : "are",
            hours ? gap / 3600 : gap, hours ? "hours" : "seconds");
    pc_rankset_free(&ranks);
    pc_buffer_free(&text);
}

void pc_diagnose_ages(const pc_resolution *resolution, const pc_file_statuses *statuses,
                      pc_warnings *warnings) {
    PC_VECTOR(dated) files = {0};
    for (size_t i = 0; i < statuses->list.len; i++) {
        const pc_file_status *status = &statuses->list.items[i];
        const pc_candidate *file = &resolution->listing->files.items[status->index];
        if (file->found_by == PC_NAMED || file->record || !status->id.modified ||
            status->outcome > PC_PARTIAL)
            continue;
        if (!PC_PUSH(files, (dated){(double)status->id.modified * 1e-9, file->path,
                                    resolution->decisions[status->index].rank}))
            break;
    }
    PC_SORT(files, newest_first);
    size_t newest = newest_group(files.items, files.len);
    if (newest < files.len)
        warn_of_age(files.items + newest, files.len - newest,
                    files.items[newest - 1].modified - files.items[newest].modified, warnings);
    free(files.items);
}

static void add_shell_word(pc_buffer *out, const char *word) {
    pc_buffer_add_text(out, " '");
    for (; *word; word++)
        pc_buffer_add(out, *word == '\'' ? "'\\''" : word, *word == '\'' ? 4 : 1);
    pc_buffer_add_byte(out, '\'');
}

void pc_diagnose_nodes(const pc_topology *topology, const pc_merge_options *options,
                       const pc_file_list *listing, pc_warnings *warnings) {
    enum { WORDS_SHOWN = 4 };
    long nodes = pc_scheduler_nodes();
    const pc_directory *local = NULL;
    for (size_t i = 0; i < listing->directories.len && !local; i++)
        if (listing->directories.items[i].kind != PC_DISK_NETWORK &&
            (listing->directories.items[i].sightings == 1 || topology->machines == 1))
            local = &listing->directories.items[i];
    if (!local || nodes <= topology->machines || options->expect_ranks == PC_NONE)
        return;
    pc_buffer words = {0};
    for (size_t i = 0; i < PC_MIN(options->inputs.len, WORDS_SHOWN); i++)
        add_shell_word(&words, options->inputs.items[i]);
    pc_buffer_add_text(&words, options->inputs.len > WORDS_SHOWN ? " ..." : "");
    for (size_t i = 0; i < options->outputs.len; i++) {
        pc_buffer_add_text(&words, " -o");
        add_shell_word(&words, options->outputs.items[i]);
    }
    pc_warn(warnings, PC_WARNING,
            "%s is node-local, and only %" PRIu32 " of the allocation's %ld nodes took part, so "
            "the other nodes' files are not included. Run one process on each node: mpirun "
            "--map-by ppr:1:node profconcat%s (or srun --nodes=%ld --ntasks-per-node=1 --mpi=pmix)",
            local->path, topology->machines, nodes, pc_buffer_text(&words), nodes);
    pc_buffer_free(&words);
}

void pc_diagnose_profile(const pc_merge_options *options, const pc_profile *profile,
                         pc_warnings *warnings) {
    unsigned both = PC_TRACED_STATS | PC_SAMPLED_STATS;
    if ((profile->values.traits & both) == both)
        pc_warn(warnings, PC_WARNING,
                "sampled and traced dumps are mixed: their counts, of samples and of calls, "
                "mean different things but were added");

    pc_bytes times = pc_profile_stats_metric(profile);
    if (times.len)
        pc_warn(warnings, PC_NOTE, "pstats has no units: the times of this input are really %.*s",
                PC_BYTES_ARGS(times));
    pc_buffer unknown = {0};
    pc_unknown_ranks_warning(profile, &unknown);
    if (unknown.len)
        pc_warn(warnings, PC_WARNING, "%s", pc_message_part(&unknown));
    pc_buffer_free(&unknown);

    pc_path_mismatch mismatch;
    if (!options->renames.strip_dirs && pc_find_path_mismatch(profile, &mismatch))
        pc_warn(warnings, PC_NOTE,
                "%zu functions differ from others only by a path prefix, such as %.*s and %.*s; "
                "--map-path OLD=NEW or --strip-dirs would join them",
                mismatch.count, PC_BYTES_ARGS(mismatch.files[0]), PC_BYTES_ARGS(mismatch.files[1]));
}
