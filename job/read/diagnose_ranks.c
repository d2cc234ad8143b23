/* Finds the ranks that are missing from a merge, and those that it has twice. */
#include "job/read/diagnostics.h"

#include "merge/annotations.h"
#include "merge/lookup.h"

/* What the files say of the job's ranks. */
typedef struct {
    pc_rankset seen;     /* also those of bad files, which are named on their own */
    pc_rankset repeated; /* that several groups have */
    uint32_t world_size; /* 0 if the dumps do not say */
    size_t added_again;  /* of those that the output has */
    bool has_numbers;    /* so that a gap means something */
    bool has_tasks;      /* of an array, which share the numbers with tasks that may be left out */
    bool has_inferred, has_places;
} rank_facts;

static bool add_group(rank_facts *c, const pc_candidate *file, uint32_t rank,
                      const pc_rankset *taken) {
    pc_provenance held = {0};
    pc_rankset fresh = {0};
    bool ok =
        rank == PC_NONE ? pc_candidate_provenance(file, &held) : pc_rankset_add(&held.ranks, rank);
    c->added_again += pc_rankset_overlap(&held.ranks, taken);
    if (ok && pc_rankset_overlap(&held.ranks, &c->seen))
        ok = pc_rankset_difference(&fresh, &held.ranks, &c->seen) &&
             pc_rankset_difference(&c->repeated, &held.ranks, &fresh);
    for (size_t i = 0; ok && i < held.ranks.len; i++)
        ok = pc_rankset_add_range(&c->seen, held.ranks.items[i].first, held.ranks.items[i].last);
    pc_provenance_free(&held);
    pc_rankset_free(&fresh);
    return ok;
}

static bool take_census(rank_facts *c, const pc_resolution *resolution, const pc_profile *profile,
                        const pc_rankset *taken) {
    const pc_candidates *files = &resolution->listing->files;
    const pc_input_files *sources = resolution->sources;
    uint32_t note = pc_profile_find_note(profile, PC_ROOT, PC_NOTE_WORLD_SIZE);
    pc_value size = note == PC_NONE ? 0 : pc_profile_note_value(profile, note) / PC_ONE;
    bool is_one_named_file = pc_input_files_group_end(sources, 0) == sources->len;
    for (size_t i = 0; i < sources->len; i++) {
        const pc_input_file *source = &sources->items[i];
        const pc_candidate *file = &files->items[source->index];
        pc_rank_source from = resolution->decisions[source->index].rank_source;
        size = PC_MAX(size, file->world_size);
        is_one_named_file &= file->found_by == PC_NAMED;
        c->has_numbers |= file->rank != PC_NONE &&
                          (file->found_by != PC_NAMED || !pc_candidate_names_its_rank(file));
        c->has_tasks |= *file->array && !file->world_size;
        c->has_inferred |= from == PC_RANK_FROM_NAME;
        c->has_places |= from == PC_RANK_FROM_PLACE;
        bool starts_group = i == 0 || source->group != source[-1].group;
        if (starts_group && !add_group(c, file, source->rank, taken))
            return false;
    }
    c->world_size = is_one_named_file || size < 0 ? 0 : (uint32_t)PC_MIN(size, PC_RANK_MAX);
    for (size_t i = 0; i < files->len; i++)
        if (resolution->decisions[i].kind == PC_SKIP_RUNNING &&
            !pc_rankset_add(&c->seen, files->items[i].rank))
            return false;
    for (size_t i = 0; i < profile->rows.len; i++)
        if (!pc_rankset_add(&c->seen, profile->rows.items[i].number))
            return false;
    return pc_rankset_unite(&c->seen, &profile->ranks) && pc_rankset_unite(&c->seen, taken);
}

/* Large numbers with more gaps than files are process ids or dates, and none is missing. */
static bool are_rank_numbers(const pc_rankset *numbers) {
    enum { SMALL = 100 };
    return pc_rankset_end(numbers) <= SMALL || pc_rankset_is_dense(numbers);
}

static bool report_gaps(const pc_merge_options *options, const rank_facts *c,
                        pc_warnings *warnings) {
    bool expects_none = options->expect_ranks == PC_NONE;
    uint32_t asked = expects_none ? 0 : options->expect_ranks;
    if (c->has_places && !c->has_numbers && !c->has_inferred && pc_rankset_size(&c->seen) > 1 &&
        (asked || options->only_ranks.len))
        pc_warn(warnings, PC_NOTE,
                "the files are numbered by their order; a pattern with %%d would take the ranks "
                "from their names");
    /* An appender brings only its own ranks; the others' are not missing. */
    bool is_part = expects_none || options->append;
    uint32_t firm = asked || is_part || options->only_ranks.len ? asked : c->world_size;
    bool sees_gaps = (c->has_numbers || c->has_inferred) && !is_part && !c->has_tasks &&
                     are_rank_numbers(&c->seen);
    uint32_t count = firm ? firm : sees_gaps * pc_rankset_end(&c->seen);
    pc_range range = {0, count - 1};
    const pc_rankset expected = {&range, count > 0, 1};
    const pc_rankset *wanted = options->only_ranks.len ? &options->only_ranks : &expected;
    pc_rankset missing = {0};
    pc_rankset extra = {0};
    bool ok = pc_rankset_difference(&missing, wanted, &c->seen) &&
              (!firm || pc_rankset_difference(&extra, &c->seen, &expected));
    /* A number from a name is only a label, so then it is the count of files that matters. */
    bool is_loss =
        firm && !(c->has_inferred && pc_rankset_size(&c->seen) >= pc_rankset_size(wanted));
    if (ok) {
        pc_warn_of_ranks(warnings, is_loss ? PC_LOSS : PC_WARNING, "missing ", &missing, "");
        pc_warn_of_ranks(warnings, PC_WARNING, "more ranks than expected: ", &extra, "");
    }
    pc_rankset_free(&missing);
    pc_rankset_free(&extra);
    return ok;
}

static void report_jobs(const pc_resolution *resolution, pc_warnings *warnings) {
    pc_strings jobs = {0};
    for (size_t i = 0; i < resolution->sources->len; i++) {
        const pc_candidate *file =
            &resolution->listing->files.items[resolution->sources->items[i].index];
        if (file->has_origin)
            pc_strings_intern(&jobs, pc_bytes_of(*file->array ? file->array : file->job));
    }
    if (jobs.len > 1)
        pc_warn(warnings, PC_WARNING,
                "the inputs are dumps of %zu jobs, and all are added; --job ID chooses one, and a "
                "quoted pattern takes the newest",
                jobs.len);
    pc_strings_free(&jobs);
}

bool pc_diagnose_ranks(const pc_merge_options *options, const pc_resolution *resolution,
                       const pc_profile *profile, const pc_rankset *taken, pc_warnings *warnings) {
    rank_facts c = {0};
    if (!options->only_job)
        report_jobs(resolution, warnings);
    bool ok = take_census(&c, resolution, profile, taken) && report_gaps(options, &c, warnings);
    pc_warn_of_ranks(warnings, PC_WARNING, "found ", &c.repeated,
                     " more than once, on different nodes or in different jobs or files; each is "
                     "added as a separate rank");
    if (c.added_again && options->append)
        pc_warn(warnings, PC_NOTE,
                "the output has %zu of these ranks already; they are added again", c.added_again);
    pc_rankset_free(&c.seen);
    pc_rankset_free(&c.repeated);
    return ok;
}
