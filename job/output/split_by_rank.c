#include "job/output/split_by_rank.h"

#include "base/atomic_file.h"
#include "base/env/path_pattern.h"
#include "job/output/overlap.h"
#include "job/read/diagnostics.h"
#include "job/rpc/collective.h"
#include "job/rpc/work_item.h"

#include <errno.h>
#include <inttypes.h>

/* A failure is a part of the result, since failing the step would hide what others wrote. */
typedef struct {
    const pc_merge_options *options;
    pc_merge_outcome outcome;
    pc_rankset written; /* the ranks that have an output in place */
    bool may_be_more;   /* memory ran out, or a process's result was lost */
    pc_error failure;   /* the first */
} split_status;

typedef struct {
    pc_work_item item;
    split_status all;
} splitting;

static void free_status(split_status *t) {
    pc_merge_outcome_free(&t->outcome);
    pc_rankset_free(&t->written);
}

static void add_status(split_status *sum, const split_status *more) {
    pc_warnings_add_all(&sum->outcome.warnings, &more->outcome.warnings);
    sum->outcome.files += more->outcome.files;
    sum->outcome.ranks += more->outcome.ranks;
    sum->outcome.has_added |= more->outcome.has_added;
    sum->outcome.was_done |= more->outcome.was_done;
    sum->may_be_more |= more->may_be_more || !pc_rankset_unite(&sum->written, &more->written);
    if (!pc_rankset_unite(&sum->outcome.not_final, &more->outcome.not_final))
        sum->outcome.warnings.lines.failure = ENOMEM;
    if (!sum->failure.code)
        sum->failure = more->failure;
}

static bool check_output(const pc_merge_options *options, const char *path, pc_error *err) {
    pc_path resolved;
    bool exists;
    if (!pc_path_resolve(path, &resolved, err))
        return false;
    if (options->force || options->append || options->remove)
        return true;
    if (!pc_path_exists(resolved.text, &exists, err))
        return false;
    return !exists ||
           pc_fail(err, PC_ERR_USAGE,
                   "%s exists; give --force to replace it or --append to add to it", path);
}

/* Looks at one rank's outputs without touching them. */
static bool check_outputs(const pc_merge_options *options, uint32_t rank, pc_error *err) {
    pc_buffer path = {0};
    bool ok = true;
    for (size_t i = 0; ok && i < options->outputs.len; i++) {
        path.len = 0;
        ok = pc_pattern_fill(options->outputs.items[i], rank, &path, err) &&
             check_output(options, pc_buffer_text(&path), err);
    }
    pc_buffer_free(&path);
    return ok;
}

static bool merge_rank(void *member, const pc_input_file *files, size_t count, pc_error *err) {
    split_status *sum = member;
    pc_merge_options options = *sum->options; /* the files are chosen, and are all one rank */
    options.only_job = "all";
    options.expect_ranks = PC_NONE;
    options.only_ranks.len = 0;
    options.quiet = true; /* rank 0 shows the progress */
    options.explain = false;
    pc_topology alone;
    split_status own = {0};
    bool ok = pc_topology_init_alone(&alone, err) && check_outputs(&options, files->rank, err) &&
              pc_merge_group(&alone, &options, &(pc_group){files, count}, &own.outcome, err);
    if (own.outcome.has_written)
        sum->may_be_more |= !pc_rankset_add(&sum->written, files->rank);
    add_status(sum, &own);
    free_status(&own);
    pc_topology_free(&alone);
    return ok || (err->code == PC_ERR_EMPTY && !options.strict);
}

static bool work(void *state, pc_error *err) {
    splitting *s = state;
    pc_reader_threads readers = pc_work_item_readers(&s->item);
    split_status *members = PC_NEW_ARRAY(split_status, readers.member_count);
    (void)err;
    if (!members) {
        pc_error_set_nomem(&s->all.failure);
        return true;
    }
    for (size_t i = 0; i < readers.member_count; i++)
        members[i].options = &s->item.options;
    readers.members = members;
    readers.member_size = sizeof *members;
    readers.take = merge_rank;
    pc_reader_threads_run(&readers, &s->all.failure);
    for (size_t i = 0; i < readers.member_count; i++) {
        add_status(&s->all, &members[i]);
        free_status(&members[i]);
    }
    free(members);
    return true;
}

static void pack_result(const void *state, pc_buffer *out) {
    const split_status *t = &((const splitting *)state)->all;
    const pc_merge_outcome *outcome = &t->outcome;
    const uint64_t numbers[] = {t->may_be_more,     outcome->files,    outcome->ranks,
                                outcome->has_added, outcome->was_done, outcome->warnings.has_loss};
    for (size_t i = 0; i < PC_COUNT(numbers); i++)
        pc_pack_uint(out, numbers[i]);
    pc_pack_ranks(out, &t->written);
    pc_pack_ranks(out, &outcome->not_final);
    pc_pack_error(out, &t->failure);
    pc_pack_bytes(out, pc_buffer_bytes(&outcome->warnings.lines));
}

static bool absorb_result(void *state, pc_unpacker *in, pc_error *err) {
    split_status more = {.may_be_more = pc_unpack_uint(in)};
    more.outcome.files = pc_unpack_uint(in);
    more.outcome.ranks = pc_unpack_uint(in);
    more.outcome.has_added = pc_unpack_uint(in);
    more.outcome.was_done = pc_unpack_uint(in);
    more.outcome.warnings.has_loss = pc_unpack_uint(in);
    pc_unpack_ranks(in, &more.written);
    pc_unpack_ranks(in, &more.outcome.not_final);
    pc_unpack_error(in, &more.failure);
    pc_buffer_add_bytes(&more.outcome.warnings.lines, pc_unpack_bytes(in));
    add_status(&((splitting *)state)->all, &more);
    free_status(&more);
    return pc_unpack_finish(in, err);
}

static pc_collective step_of(splitting *s, pc_progress *progress) {
    return (pc_collective){PC_RPC_WRITE_RANKS, s,       pc_work_item_pack, work, pack_result,
                           absorb_result,      progress};
}

void pc_split_by_rank_follow(pc_topology *topology, pc_unpacker *request) {
    splitting s = {0};
    pc_work_item_unpack(&s.item, topology, request);
    pc_collective step = step_of(&s, NULL);
    pc_collective_follow(topology, &step, request);
    pc_work_item_free_unpacked(&s.item);
    free_status(&s.all);
}

static bool check_plan(const pc_merge_options *options, const pc_merge_result *plan,
                       pc_rankset *ranks, pc_error *err) {
    const pc_input_files *sources = &plan->sources;
    for (size_t first = 0; first < sources->len; first = pc_input_files_group_end(sources, first)) {
        const pc_input_file *source = &sources->items[first];
        if (source->rank == PC_NONE)
            return pc_fail(err, PC_ERR_UNSUPPORTED,
                           "%s holds many ranks, so it cannot go into one rank's output; "
                           "take one out with --ranks and an output without %%d",
                           source->path);
        if (options->remove && plan->listing.files.items[source->index].rank == PC_NONE)
            return pc_fail(err, PC_ERR_USAGE,
                           "%s: with --remove, an output with %%d needs %%d in the inputs too, "
                           "since removing files would change the ranks of the others",
                           source->path);
        if (pc_rankset_has(ranks, source->rank))
            return pc_fail(err, PC_ERR_UNSUPPORTED,
                           "%s: rank %" PRIu32 " occurs twice, on different nodes or in "
                           "different jobs, and its outputs would overwrite each other",
                           source->path, source->rank);
        if (!check_outputs(options, source->rank, err))
            return false;
        if (!pc_rankset_add(ranks, source->rank))
            return pc_fail_nomem(err);
    }
    return true;
}

/* A rank's journal must name the copies of its files, or they would count once those are gone. */
static bool add_copies(pc_merge_result *plan) {
    pc_input_files *sources = &plan->sources;
    const pc_candidates *files = &plan->listing.files;
    uint32_t *place_of = PC_NEW_ARRAY(uint32_t, files->len); /* among the sources, plus one */
    bool ok = place_of;
    for (uint32_t i = 0; ok && i < sources->len; i++)
        place_of[sources->items[i].index] = i + 1;
    for (size_t i = 0; ok && i < files->len; i++) {
        uint32_t other = plan->decisions[i].other;
        if (plan->decisions[i].kind == PC_USE || other == PC_NONE || !place_of[other])
            continue;
        pc_input_file copy = sources->items[place_of[other] - 1];
        copy.path = files->items[i].path;
        copy.real = files->items[i].real;
        copy.is_copy = true;
        ok = PC_PUSH(*sources, copy);
    }
    free(place_of);
    pc_input_files_sort(sources);
    return ok;
}

static bool plan_ranks(pc_topology *topology, const pc_merge_options *options,
                       pc_merge_result *plan, pc_rankset *ranks, pc_error *err) {
    const pc_policy policy = pc_policy_of(options);
    if (!pc_pipeline_find(topology, options, plan, err))
        return false;
    for (size_t i = 0; i < options->outputs.len; i++)
        if (!pc_mark_rank_outputs(&plan->listing, options->outputs.items[i],
                                  options->append ? PC_REPLACE_ANY : PC_REPLACE_MERGE, err))
            return false;
    if (!pc_pipeline_resolve(topology, options, &policy, plan, err) ||
        !check_plan(options, plan, ranks, err))
        return false;
    const pc_input_file *stream = pc_input_files_find_stream(&plan->sources);
    if (options->strict && stream)
        return pc_fail(err, PC_ERR_USAGE,
                       "%s can be read only once, but --strict reads each input twice for an "
                       "output with %%d; save it to a file first",
                       stream->path);
    if (options->strict) /* nothing may be written until every file has proved whole */
        return pc_pipeline_read(topology, options, plan, err);
    const pc_resolution resolution = {&plan->listing, plan->decisions, &plan->sources};
    return pc_diagnose_ranks(options, &resolution, &plan->profile, &plan->taken, &plan->warnings) ||
           pc_fail_nomem(err);
}

/* Names the ranks that are written, and gives the --ranks for the others. */
static void warn_of_rest(const pc_merge_options *options, const split_status *t,
                         const pc_rankset *planned, pc_warnings *warnings) {
    enum { RANGES_PER_OPTION = 4096 }; /* Linux allows one argument 128 KiB */
    pc_rankset rest = {0};
    pc_buffer text = {0};
    bool is_known = !t->may_be_more && pc_rankset_difference(&rest, planned, &t->written);
    pc_rankset_describe(&t->written, &text);
    for (size_t at = 0; at < rest.len; at += RANGES_PER_OPTION) {
        pc_buffer_add_text(&text, at ? " --ranks " : "; --ranks ");
        pc_rankset_format(&(pc_rankset){rest.items + at, PC_MIN(rest.len - at, RANGES_PER_OPTION)},
                          &text);
    }
    if (rest.len)
        pc_buffer_printf(&text, "%s finishes the remaining ranks",
                         options->only_ranks.len ? ", in place of the --ranks given," : "");
    const char *account = pc_buffer_text(&text);
    if (is_known && !text.failure)
        pc_warn(warnings, PC_WARNING, "output is written for %s", account);
    else
        pc_warn(warnings, PC_WARNING, "output may be written for some ranks");
    pc_rankset_free(&rest);
    pc_buffer_free(&text);
}

bool pc_split_by_rank(pc_topology *topology, const pc_merge_options *options,
                      pc_merge_outcome *outcome, pc_error *err) {
    pc_merge_result plan = {0};
    pc_rankset ranks = {0};
    bool ok = plan_ranks(topology, options, &plan, &ranks, err);
    if (ok && options->remove && !add_copies(&plan))
        ok = pc_fail_nomem(err);
    splitting s = {{.topology = topology, .options = *options, .sources = plan.sources}};
    split_status *all = &s.all;
    pc_warnings_add_all(&all->outcome.warnings, &plan.warnings);
    if (ok) {
        pc_collective step = step_of(&s, pc_work_item_progress(&s.item));
        ok = pc_collective_run(topology, &step, err);
        all->may_be_more |= !ok;
    } else if (err->code == PC_ERR_EMPTY && !options->strict) {
        ok = all->outcome.was_done = pc_merge_result_has_nothing_new(&plan);
    }
    if (all->failure.code) {
        *err = all->failure;
        ok = false;
    }
    all->outcome.has_written = all->written.len || all->may_be_more;
    if (!ok && all->outcome.has_written)
        warn_of_rest(options, all, &ranks, &all->outcome.warnings);
    if (ok && !all->outcome.has_written && !all->outcome.was_done)
        ok = pc_fail(err, PC_ERR_EMPTY, PC_NOTHING_READ);
    *outcome = all->outcome;
    pc_rankset_free(&all->written);
    pc_rankset_free(&ranks);
    pc_merge_result_free(&plan);
    return ok;
}
