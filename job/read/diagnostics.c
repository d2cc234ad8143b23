#include "job/read/diagnostics.h"

#include "analysis/path_mismatch.h"
#include "analysis/unknown_ranks.h"
#include "base/env/launcher.h"
#include "base/log.h"
#include "base/text.h"
#include "merge/annotations.h"
#include "merge/lookup.h"
#include "merge/unit_check.h"

#include <inttypes.h>

static const pc_input_file *source_of(const pc_file_list *listing,
                                      const pc_file_status *file_status) {
    return &listing->sources.items[file_status->index];
}

static int compare_groups(const void *a, const void *b, void *listing) {
    const pc_input_file *x = source_of(listing, a);
    const pc_input_file *y = source_of(listing, b);
    return x->group != y->group ? PC_ORDER(x->group, y->group) : PC_ORDER(x->index, y->index);
}

static void name_source(const pc_file_list *listing, const pc_input_file *source, pc_buffer *out) {
    const pc_directory *directory =
        source->directory == PC_NONE ? NULL : &listing->directories.items[source->directory];
    pc_buffer_add_text(out, source->path);
    if (directory && directory->node > 0)
        pc_buffer_printf(out, " on %s", directory->host);
    if (source->rank != PC_NONE && (source->numbered || listing->sources.len > 1))
        pc_buffer_printf(out, " (rank %" PRIu32 "%s)", source->rank,
                         source->numbered || source->merged ? "" : ", by its place");
}

size_t pc_diagnose_files(const pc_merge_options *options, const pc_file_list *listing,
                         pc_file_statuses *statuses, bool *incomplete) {
    if (statuses->list.len)
        qsort_r(statuses->list.items, statuses->list.len, sizeof(pc_file_status), compare_groups,
                (void *)listing);
    size_t added = 0;
    pc_buffer name = {0};
    for (size_t i = 0; i < statuses->list.len; i++) {
        const pc_file_status *file_status = &statuses->list.items[i];
        bool flawed = pc_file_status_is_flawed(file_status);
        added += file_status->outcome != PC_FAILED && file_status->outcome != PC_SKIPPED;
        *incomplete |= flawed;
        if (!flawed && !file_status->remark)
            continue;
        name.len = 0;
        name_source(listing, source_of(listing, file_status), &name);
        const char *text = pc_buffer_text(&name);
        text = name.failure ? source_of(listing, file_status)->path : text;
        if (flawed)
            pc_log_warning("%s: %s: %s", text,
                           file_status->outcome == PC_FAILED ? "left out"
                                                             : "partial, only partly read",
                           file_status->remark ? file_status->remark : "the file is cut");
        else
            pc_log_note(options->quiet, "%s: %s", text, file_status->remark);
    }
    pc_buffer_free(&name);
    return added;
}

static void warn_of_ranks(const char *before, const pc_rankset *ranks, const char *after) {
    pc_buffer text = {0};
    pc_rankset_describe(ranks, &text);
    if (ranks->len)
        pc_log_warning("%s%s%s", before, pc_message_part(&text), after);
    pc_buffer_free(&text);
}

uint32_t pc_diagnose_world_size(const pc_input_files *sources, const pc_profile *profile) {
    bool is_one_file = pc_input_files_group_end(sources, 0) == sources->len;
    uint32_t note = pc_profile_find_note(profile, PC_ROOT, PC_NOTE_WORLD_SIZE);
    pc_value size = note == PC_NONE ? 0 : pc_profile_note_value(profile, note) / PC_ONE;
    for (size_t i = 0; i < sources->len; i++) {
        size = PC_MAX(size, sources->items[i].world_size);
        is_one_file &= !sources->items[i].caught;
    }
    return is_one_file || size < 0 ? 0 : (uint32_t)PC_MIN(size, PC_RANK_MAX);
}

bool pc_diagnose_ranks(const pc_merge_options *options, const pc_file_list *listing,
                       const pc_rankset *present, uint32_t world_size, bool *incomplete) {
    bool expects_none = options->expect_ranks == PC_NONE;
    uint32_t asked = expects_none ? 0 : options->expect_ranks;
    pc_rankset seen = {0};
    bool numbered = false;
    bool ok = pc_rankset_unite(&seen, present);
    for (size_t i = 0; i < listing->sources.len; i++) {
        const pc_input_file *source = &listing->sources.items[i];
        numbered |= source->numbered && (source->caught || !source->has_origin);
        if (source->rank != PC_NONE &&
            (source->numbered || source->merged)) /* a bad file is named once */
            ok = ok && pc_rankset_add(&seen, source->rank);
    }
    if (!numbered && listing->sources.len > 1 && !listing->sources.items[0].merged &&
        (asked || options->only_ranks.len))
        pc_log_note(options->quiet,
                    "the files are numbered by their order; a pattern with %%d would "
                    "take the ranks from their names");
    /* An appender brings only its own ranks; the others' are not missing. */
    bool is_part = expects_none || options->append;
    uint32_t firm = asked || is_part || options->only_ranks.len ? asked : world_size;
    uint32_t count = firm ? firm : (numbered && !is_part) * pc_rankset_end(&seen);
    pc_range range = {0, count - 1};
    const pc_rankset expected = {&range, count > 0, 1};
    pc_rankset missing = {0};
    pc_rankset extra = {0};
    const pc_rankset *wanted = options->only_ranks.len ? &options->only_ranks : &expected;
    ok = ok && pc_rankset_difference(&missing, wanted, &seen) &&
         (!firm || pc_rankset_difference(&extra, &seen, &expected));
    if (ok) {
        warn_of_ranks("missing ", &missing, "");
        warn_of_ranks("more ranks than expected: ", &extra, "");
    }
    *incomplete |= firm && missing.len;
    pc_rankset_free(&seen);
    pc_rankset_free(&missing);
    pc_rankset_free(&extra);
    return ok;
}

void pc_diagnose_repeats(const pc_merge_options *options, const pc_input_files *sources,
                         const pc_rankset *taken) {
    pc_rankset seen = {0};
    pc_rankset repeated = {0};
    pc_rankset own = {0};
    pc_rankset fresh = {0};
    for (size_t first = 0; first < sources->len; first = pc_input_files_group_end(sources, first)) {
        const pc_input_file *source = &sources->items[first];
        own.len = fresh.len = 0;
        bool known = source->rank == PC_NONE ? pc_input_file_merged_ranks(source, &own)
                                             : pc_rankset_add(&own, source->rank);
        if (known && pc_rankset_difference(&fresh, &own, &seen) &&
            pc_rankset_difference(&repeated, &own, &fresh))
            pc_rankset_unite(&seen, &fresh);
    }
    warn_of_ranks("found ", &repeated,
                  " more than once, on different nodes or in different jobs or files; all are "
                  "added, as ranks of their own");
    size_t again = pc_rankset_overlap(&seen, taken);
    if (again)
        pc_log_note(options->quiet,
                    "the output has %zu of these ranks already; they are added again", again);
    pc_rankset_free(&seen);
    pc_rankset_free(&repeated);
    pc_rankset_free(&own);
    pc_rankset_free(&fresh);
}

typedef struct {
    double modified;
    const pc_input_file *source;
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
            highest_new = i < end ? PC_MAX(highest_new, files[i].source->rank) : highest_new;
            lowest_old = i < end ? lowest_old : PC_MIN(lowest_old, files[i].source->rank);
        }
        if (gap >= LONG_GAP || (lowest_old > highest_new && end > 1))
            return end;
    }
    return len;
}

static void warn_of_age(const dated *old, size_t count, double gap) {
    pc_rankset ranks = {0};
    pc_buffer text = {0};
    for (size_t i = 0; i < count; i++)
        pc_rankset_add(&ranks, old[i].source->rank);
    pc_rankset_describe(&ranks, &text);
    bool hours = gap >= 7200;
    pc_log_warning(
        "the modification times fall into separate groups: %zu file%s (%s, such as %s) %s at "
        "least %.0f %s older than the rest, and may be stale, left over from an earlier job",
        count, pc_plural(count), pc_message_part(&text), old[0].source->path,
        count == 1 ? "is" : "are", hours ? gap / 3600 : gap, hours ? "hours" : "seconds");
    pc_rankset_free(&ranks);
    pc_buffer_free(&text);
}

void pc_diagnose_ages(const pc_file_list *listing, const pc_file_statuses *statuses) {
    PC_VECTOR(dated) files = {0};
    for (size_t i = 0; i < statuses->list.len; i++) {
        const pc_file_status *file_status = &statuses->list.items[i];
        const pc_input_file *source = source_of(listing, file_status);
        if (source->caught && !source->merged && !source->has_origin &&
            file_status->stamp.modified && file_status->outcome <= PC_PARTIAL &&
            !PC_PUSH(files, (dated){(double)file_status->stamp.modified * 1e-9, source}))
            break;
    }
    PC_SORT(files, newest_first);
    size_t newest = newest_group(files.items, files.len);
    if (newest < files.len)
        warn_of_age(files.items + newest, files.len - newest,
                    files.items[newest - 1].modified - files.items[newest].modified);
    free(files.items);
}

static void add_shell_word(pc_buffer *out, const char *word) {
    pc_buffer_add_text(out, " '");
    for (; *word; word++)
        pc_buffer_add(out, *word == '\'' ? "'\\''" : word, *word == '\'' ? 4 : 1);
    pc_buffer_add_byte(out, '\'');
}

void pc_diagnose_nodes(const pc_topology *topology, const pc_merge_options *options,
                       const pc_file_list *listing) {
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
    pc_log_warning(
        "%s is node-local, and only %" PRIu32 " of the allocation's %ld nodes took part, so "
        "the other nodes' files are not included. Run one process on each node: mpirun "
        "--map-by ppr:1:node profconcat%s (or srun --nodes=%ld --ntasks-per-node=1 --mpi=pmix)",
        local->path, topology->machines, nodes, pc_buffer_text(&words), nodes);
    pc_buffer_free(&words);
}

void pc_diagnose_profile(const pc_merge_options *options, const pc_profile *profile) {
    unsigned both = PC_TRACED_STATS | PC_SAMPLED_STATS;
    if ((profile->values.traits & both) == both)
        pc_log_warning("sampled and traced dumps are mixed: their counts, of samples and of calls, "
                       "mean different things but were added");

    pc_bytes times = pc_profile_stats_metric(profile);
    if (times.len)
        pc_log_note(options->quiet, "pstats has no units: the times of this input are really %.*s",
                    PC_BYTES_ARGS(times));
    pc_buffer unknown = {0};
    pc_unknown_ranks_warning(profile, &unknown);
    if (unknown.len)
        pc_log_warning("%s", pc_message_part(&unknown));
    pc_buffer_free(&unknown);

    pc_path_mismatch twins;
    if (!options->quiet && !options->renames.strip_dirs && pc_find_path_mismatch(profile, &twins))
        pc_log_note(
            false,
            "%zu functions differ from others only by a path prefix, such as %.*s and %.*s; "
            "--map-path OLD=NEW or --strip-dirs would join them",
            twins.count, PC_BYTES_ARGS(twins.files[0]), PC_BYTES_ARGS(twins.files[1]));
}
