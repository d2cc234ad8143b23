#include "job/output/append.h"

#include "base/text.h"
#include "job/input/probe.h"
#include "job/read/ingest.h"
#include "merge/lookup.h"
#include "merge/unit_check.h"

#define METRIC_FIELD " metric="

bool pc_old_output_probe(pc_old_output *old, const char *path, const char *real, pc_arena *arena,
                         pc_error *err) {
    pc_provenance_free(&old->held);
    old->file = pc_candidate_at(path);
    old->file.real = real;
    if (!pc_probe(&old->file, false, arena, err) || !pc_candidate_is_known(&old->file, err))
        return false;
    return pc_candidate_provenance(&old->file, &old->held) || pc_fail_nomem(err);
}

/* With the unit in which formats that state none are written. */
static void name_metric(const pc_profile *profile, uint32_t metric, pc_buffer *out) {
    pc_bytes unit = pc_metric_unit(&profile->dictionary, metric);
    pc_buffer_add_bytes(out, pc_metric_name(&profile->dictionary, metric));
    pc_buffer_add_byte(out, ':');
    pc_buffer_add_bytes(out, pc_bytes_is(unit, "seconds") ? pc_bytes_of("nanoseconds") : unit);
}

void pc_add_metric_field(const pc_profile *profile, uint32_t metric, pc_buffer *out) {
    pc_buffer name = {0};
    name_metric(profile, metric, &name);
    pc_buffer_add_text(out, METRIC_FIELD);
    pc_text_add_percent_encoded(out, pc_buffer_text(&name));
    out->failure = out->failure ? out->failure : name.failure;
    pc_buffer_free(&name);
}

/* Folded stacks do not say what they measure: only their marker or the user can. */
static bool check_unstated_metric(const pc_merge_options *options, const pc_candidate *old,
                                  const char *wanted, pc_error *err) {
    const char *field = old->record ? strstr(old->record, METRIC_FIELD) : NULL;
    pc_bytes rest = pc_bytes_of(field ? field + strlen(METRIC_FIELD) : "");
    pc_buffer held = {0};
    for (pc_bytes value = pc_bytes_split(&rest, ' '); value.len;)
        pc_buffer_add_byte(&held, (uint8_t)pc_text_take_percent_encoded(&value));
    if (!field)
        pc_buffer_add_text(&held, options->read.input_metric ? wanted : "samples:count");
    const char *text = pc_buffer_text(&held);
    bool ok = pc_buffer_finish(&held, err);
    if (ok && strcmp(text, wanted) != 0)
        ok = pc_fail(err, PC_ERR_UNSUPPORTED,
                     "it holds %s%s, and the inputs measure %s; a .pcprof file holds both", text,
                     field ? "" : " (unless --input-metric says otherwise)", wanted);
    pc_buffer_free(&held);
    return ok;
}

static bool read_old(pc_ingest *ingest, const pc_old_output *old, pc_error *err) {
    const pc_rankset *ranks = &old->held.ranks;
    pc_input_file source = pc_input_file_of(&old->file, ranks->len ? ranks->items[0].first : 0);
    if (!pc_ingest_group(ingest, &source, 1, err))
        return false;
    const pc_file_status *status = &ingest->statuses.list.items[0];
    return status->outcome == PC_WHOLE ||
           pc_fail(err, PC_ERR_MALFORMED, "%s", status->remark ? status->remark : "it is cut");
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

static bool check_format(const pc_ingest *old, const pc_format *format, const pc_profile *profile,
                         uint32_t metric, pc_error *err) {
    if (old->last_format->holds & ~format->holds)
        return pc_fail(err, PC_ERR_UNSUPPORTED,
                       "it is a %s file, and %s cannot hold all that it has",
                       old->last_format->name, format->name);
    if (format->holds & PC_HOLDS_METRICS || keeps_old_metric(&old->profile, profile, metric))
        return true;
    return pc_fail(err, PC_ERR_UNSUPPORTED,
                   "%s holds one metric, and the inputs measure something else; a .pcprof file "
                   "holds both",
                   format->name);
}

/* By the content, since a marker tells only of the first of several files joined with `cat`. */
static bool compare_processes(const pc_profile *old, const pc_provenance *fresh, bool *is_covered,
                              pc_error *err) {
    pc_provenance held = {0};
    bool ok = pc_provenance_of_profile(&held, old) || pc_fail_nomem(err);
    *is_covered = ok && pc_provenance_covers(fresh, &held);
    if (ok && !*is_covered && pc_provenance_overlaps(fresh, &held))
        ok = pc_fail(err, PC_ERR_UNSUPPORTED,
                     "it already has a part of the inputs' data, which would be counted twice");
    pc_provenance_free(&held);
    return ok;
}

static bool add_up(pc_profile *old, const pc_profile *profile, pc_profile *sum, pc_error *err) {
    if (profile && !pc_profile_merge(old, profile, NULL, err))
        return false;
    return pc_profile_canonical_copy(sum, old, err) && pc_profile_check_units(sum, err);
}

const pc_profile *pc_append_to(const pc_merge_options *options, const pc_old_output *old,
                               const pc_format *format, const pc_profile *profile,
                               const pc_provenance *fresh, pc_profile *sum, pc_warnings *warnings,
                               pc_error *err) {
    uint32_t metric;
    if (!pc_profile_choose_metric(profile, options->metric, &metric, err))
        return NULL;
    pc_buffer metric_name = {0};
    name_metric(profile, metric, &metric_name);
    const char *wanted = pc_buffer_text(&metric_name);
    /* The old content has been through its own selections and rewriting. */
    const pc_merge_options plain = {.read.input_metric =
                                        format->holds & PC_HOLDS_METRICS ? NULL : wanted,
                                    .renames = {.strip_dirs = options->renames.strip_dirs,
                                                .strip_lines = options->renames.strip_lines,
                                                .keep_addresses = true,
                                                .keep_arguments = options->renames.keep_arguments},
                                    .keep = options->keep,
                                    .append = true};
    pc_ingest ingest;
    bool is_covered = false;
    bool ok = pc_ingest_init(&ingest, &plain, err) && pc_buffer_finish(&metric_name, err) &&
              read_old(&ingest, old, err) &&
              (!fresh || compare_processes(&ingest.profile, fresh, &is_covered, err));
    if (ok && !is_covered) {
        if (fresh && format->holds & PC_HOLDS_RANKS &&
            pc_profile_detail(&ingest.profile) == PC_DETAIL_ALL &&
            pc_profile_detail(profile) != PC_DETAIL_ALL)
            pc_warn(warnings, PC_WARNING,
                    "%s was made with --per-rank all; give that option again to keep the same "
                    "detail for the new ranks",
                    old->file.path);
        ok = check_format(&ingest, format, profile, metric, err) &&
             (format->peek || check_unstated_metric(options, &old->file, wanted, err)) &&
             add_up(&ingest.profile, fresh ? profile : NULL, sum, err);
    }
    pc_ingest_free(&ingest);
    pc_buffer_free(&metric_name);
    if (!ok)
        pc_error_add_context(err, "%s: cannot append to it", old->file.path);
    return !ok ? NULL : is_covered ? profile : sum;
}
