#include "job/output/append.h"

#include "base/log.h"
#include "job/input/mark.h"
#include "job/input/probe.h"
#include "job/read/ingest.h"
#include "merge/lookup.h"
#include "merge/unit_check.h"

#include <errno.h>

/* An empty file, as mktemp leaves it, holds nothing to keep. */
static bool look_for_content(pc_old_output *old, pc_error *err) {
    struct stat status;
    bool exists = stat(old->path, &status) == 0;
    old->has_content = exists && status.st_size > 0;
    return exists || errno == ENOENT || pc_fail_errno(err, "cannot open");
}

bool pc_append_peek(pc_old_output *old, const char *path, pc_error *err) {
    pc_probe_result seen = {0};
    old->path = path;
    bool ok = look_for_content(old, err) && pc_probe_file(path, &seen, err);
    old->ranks = seen.ranks;
    return ok || pc_fail_in(err, "%s: cannot append to it", path);
}

/* Folded stacks do not say what they measure: only their mark or the user can. */
static bool check_unstated_metric(const pc_merge_options *options, const char *path,
                                  const char *wanted, pc_error *err) {
    pc_buffer marked = {0};
    bool ok = pc_mark_read_metric(path, &marked, err);
    const char *assumed = options->read.input_metric ? wanted : "samples:count";
    const char *held = marked.len ? pc_buffer_text(&marked) : assumed;
    ok = ok && pc_buffer_finish(&marked, err) &&
         (strcmp(held, wanted) == 0 ||
          pc_fail(
              err, PC_ERR_UNSUPPORTED,
              "%s: cannot append to it: it holds %s%s, and the inputs measure %s; a .pcprof file "
              "holds both",
              path, held, marked.len ? "" : " (unless --input-metric says otherwise)", wanted));
    pc_buffer_free(&marked);
    return ok;
}

static void warn_of_unkept_ranks(const pc_merge_options *options, const char *path,
                                 const pc_profile *old) {
    if (old->rows.len && old->rows.items[0].kept && !(options->keep & PC_KEEP_RANK_VALUES))
        pc_log_warning("%s has all values of its ranks, but without --per-rank all the new ranks' "
                       "are not kept",
                       path);
}

static bool read_old(pc_ingest *ingest, const pc_old_output *old, const pc_format *format,
                     pc_error *err) {
    const char *path = old->path;
    const pc_rankset *ranks = &old->ranks;
    pc_buffer merged = {0};
    pc_rankset_format(ranks, &merged);
    pc_input_file source = {.path = path,
                            .real = path,
                            .host = "",
                            .job = "",
                            .merged = ranks->len ? pc_buffer_text(&merged) : NULL,
                            .rank = ranks->len ? ranks->items[0].first : 0};
    bool ok = pc_buffer_finish(&merged, err) && pc_ingest_group(ingest, &source, 1, err);
    pc_buffer_free(&merged);
    if (!ok)
        return false;
    const pc_file_status *file_status = &ingest->statuses.list.items[0];
    if (file_status->outcome != PC_WHOLE)
        return pc_fail(err, PC_ERR_MALFORMED, "%s: cannot append to it: %s", path,
                       file_status->remark ? file_status->remark : "it is cut");
    return !(ingest->last_format->holds & ~format->holds) ||
           pc_fail(err, PC_ERR_UNSUPPORTED,
                   "%s: cannot append to it: it is a %s file, and %s cannot hold all that it has",
                   path, ingest->last_format->name, format->name);
}

static bool keeps_old_metric(const pc_profile *old, const pc_profile *profile, uint32_t metric) {
    uint32_t own = pc_profile_default_metric(old);
    return !pc_values_have_metric(&old->values, own) ||
           !pc_values_have_metric(&profile->values, metric) ||
           (pc_bytes_equal(pc_metric_name(&old->dictionary, own),
                           pc_metric_name(&profile->dictionary, metric)) &&
            pc_bytes_equal(pc_metric_unit(&old->dictionary, own),
                           pc_metric_unit(&profile->dictionary, metric)));
}

const pc_profile *pc_append_to(const pc_merge_options *options, const pc_old_output *old,
                               const pc_format *format, const pc_profile *profile, pc_profile *sum,
                               pc_error *err) {
    const char *path = old->path;
    uint32_t metric;
    if (!old->has_content)
        return profile;
    if (!pc_format_is_readable(format)) {
        pc_error_set(err, PC_ERR_UNSUPPORTED,
                     "%s: cannot append to it; add a .pcprof output, from which it is then drawn",
                     path);
        return NULL;
    }
    if (!pc_profile_choose_metric(profile, options->metric, &metric, err))
        return NULL;
    pc_buffer metric_name = {0};
    pc_mark_name_metric(profile, metric, &metric_name);
    /* The old content has been through its own selections and rewriting. */
    const pc_merge_options plain = {
        .read.input_metric = format->holds & PC_HOLDS_METRICS ? NULL : pc_buffer_text(&metric_name),
        .renames = {.strip_dirs = options->renames.strip_dirs,
                    .strip_lines = options->renames.strip_lines,
                    .keep_addresses = true},
        .keep = options->keep};
    pc_ingest ingest;
    bool ok =
        pc_ingest_init(&ingest, &plain, err) && pc_buffer_finish(&metric_name, err) &&
        read_old(&ingest, old, format, err) &&
        (format->peek || check_unstated_metric(options, path, pc_buffer_text(&metric_name), err)) &&
        (format->holds & PC_HOLDS_METRICS || keeps_old_metric(&ingest.profile, profile, metric) ||
         pc_fail(err, PC_ERR_UNSUPPORTED,
                 "%s: cannot append to it: %s holds one metric, and the inputs "
                 "measure something else; a .pcprof file holds both",
                 path, format->name)) &&
        pc_profile_merge(&ingest.profile, profile, NULL, err) &&
        pc_profile_canonical_copy(sum, &ingest.profile, err) &&
        (pc_profile_check_units(sum, err) || pc_fail_in(err, "%s", path));
    if (ok)
        warn_of_unkept_ranks(options, path, &ingest.profile);
    pc_ingest_free(&ingest);
    pc_buffer_free(&metric_name);
    return ok ? sum : NULL;
}
