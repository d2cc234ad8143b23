#include "job/output/formats.h"

#include "analysis/memory/allocations.h"
#include "merge/lookup.h"
#include "merge/transform/estimate_tree.h"
#include "merge/tree_index.h"

extern const pc_format pc_format_flame_svg, pc_format_html;

static const pc_format *output_at(size_t index) {
    static const pc_format *const shown[] = {&pc_format_flame_svg, &pc_format_html};
    return index < PC_COUNT(shown) ? shown[index] : pc_format_at(index - PC_COUNT(shown));
}

static const pc_format *find_output(const char *name, const char *path) {
    const pc_format *format;
    for (size_t i = 0; (format = output_at(i)); i++)
        if (format->write &&
            (name ? strcmp(format->name, name) == 0 : pc_format_has_extension(format, path)))
            break;
    return format;
}

void pc_output_list_formats(pc_buffer *out) {
    const pc_format *format;
    for (size_t i = 0, listed = 0; (format = output_at(i)); i++)
        if (format->write)
            pc_buffer_printf(out, "%s%s", listed++ ? ", " : "", format->name);
}

const pc_format *pc_output_format(const pc_merge_options *options, const char *path,
                                  pc_error *err) {
    const pc_format *format = find_output(options->format, path);
    const pc_format *implied = format && options->outputs.len > 1 ? find_output(NULL, path) : NULL;
    if (implied && !pc_bytes_starts(pc_bytes_of(format->name), implied->name))
        return implied;
    if (format || !options->format)
        return format ? format : find_output("pstats", path);
    pc_buffer names = {0};
    pc_output_list_formats(&names);
    pc_error_set(err, PC_ERR_USAGE, "no output format '%s'; there are %s", options->format,
                 pc_buffer_text(&names));
    pc_buffer_free(&names);
    return NULL;
}

bool pc_output_prepare_options(pc_merge_options *options, pc_error *err) {
    for (size_t i = 0; i < options->outputs.len; i++) {
        const pc_format *format = pc_output_format(options, options->outputs.items[i], err);
        if (!format)
            return false;
        options->keep |= format->keep;
        options->is_for_page = format == &pc_format_html && (!i || options->is_for_page);
    }
    return true;
}

bool pc_outputs_need_only_stats(const pc_merge_options *options) {
    for (size_t i = 0; i < options->outputs.len; i++) {
        const pc_format *format =
            pc_output_format(options, options->outputs.items[i], &(pc_error){0});
        if (!format || format->holds != PC_HOLDS_STATS)
            return false;
    }
    bool is_of_stats = !options->metric || strcmp(options->metric, "time") == 0;
    return is_of_stats && !pc_filter_is_active(&options->filters) && !options->read.split_threads;
}

bool pc_output_metric(const pc_merge_options *options, const pc_format *format,
                      const pc_profile *profile, uint32_t *metric, pc_error *err) {
    *metric = format->metric && !options->metric ? pc_profile_find_metric(profile, format->metric)
                                                 : PC_NONE;
    return *metric != PC_NONE || pc_profile_choose_metric(profile, options->metric, metric, err);
}

/* Whether what is written stays below what a dump may hold, by half, since other numbers count a
 * little too. Seconds have finer steps than other units. */
static bool can_be_read_back(const pc_format *format, const pc_profile *profile, uint32_t shown) {
    pc_value room = PC_VALUE_LIMIT / 2;
    for (uint32_t metric = 0; !format->read_profile && metric < profile->dictionary.metrics.len;
         metric++) {
        pc_value total = pc_value_abs(pc_values_total(&profile->values, metric));
        pc_value growth = format->writes_seconds && metric == shown
                              ? PC_SECOND / pc_metric_scale(&profile->dictionary, metric)
                              : 1;
        if (total >= room / growth)
            return false;
        room -= total * growth;
    }
    return true;
}

static bool all_files_have(const pc_file_statuses *statuses, const pc_profile *profile,
                           uint32_t metric) {
    char key[PC_METRIC_KEY_SIZE];
    pc_metric_key(&profile->dictionary, metric, key);
    for (size_t i = 0; i < statuses->list.len; i++)
        if (statuses->list.items[i].metrics && !strstr(statuses->list.items[i].metrics, key))
            return false;
    return true;
}

bool pc_output_has_all_inputs(const pc_merge_options *options, const pc_format *format,
                              const pc_profile *profile, const pc_file_statuses *statuses) {
    uint32_t metric;
    if (format == &pc_format_html || (!format->read && !(format->holds & PC_HOLDS_STATS)))
        return false;
    if (!pc_output_metric(options, format, profile, &metric, &(pc_error){0}))
        return true; /* a wrong --metric is reported on writing */
    if (!can_be_read_back(format, profile, metric))
        return false;
    return format->holds & PC_HOLDS_METRICS || (pc_values_cover_all(&profile->values, metric) &&
                                                all_files_have(statuses, profile, metric));
}

static void add_loss(pc_buffer *losses, const char *what) {
    pc_buffer_printf(losses, "%s%s", losses->len ? ", " : "", what);
}

static void note_losses(const pc_merge_options *options, const pc_format *format, const char *path,
                        const pc_profile *profile, uint32_t metric, pc_warnings *warnings) {
    if (format == &pc_format_html) /* the page tells its readers what it left out */
        return;
    const pc_values *values = &profile->values;
    pc_buffer losses = {0};
    if (pc_values_have_tree(values) && !(format->holds & PC_HOLDS_PATHS))
        add_loss(&losses, "call paths");
    if (format->writes_seconds && pc_metric_scale(&profile->dictionary, metric) != PC_SECOND)
        add_loss(&losses, "units (viewers will show its numbers as seconds)");
    if (pc_values_lack_paths(values) && !(format->holds & PC_HOLDS_STATS))
        add_loss(&losses, "function stats (the call paths in it are estimated from them)");
    for (uint32_t other = 0;
         !(format->holds & PC_HOLDS_METRICS) && other < profile->dictionary.metrics.len; other++) {
        bool is_count =
            other == PC_CALLS || other == pc_profile_find_metric(profile, "samples:count");
        if (other == metric || !pc_values_have_metric(values, other) ||
            (is_count && format->holds & (PC_HOLDS_STATS | PC_HOLDS_SAMPLES) &&
             pc_values_cover(values, metric, other)))
            continue;
        add_loss(&losses, "the metric ");
        pc_buffer_add_bytes(&losses, pc_metric_name(&profile->dictionary, other));
    }
    if (!(format->holds & PC_HOLDS_RANKS) && profile->dictionary.notes.len &&
        profile->dictionary.notes.items[profile->dictionary.notes.len - 1].node != PC_ROOT &&
        !(format->holds & PC_HOLDS_NOTES))
        add_loss(&losses, "details of frames, such as lines");
    if (!(format->holds & PC_HOLDS_RANKS) && options->keep & PC_KEEP_RANK_VALUES)
        add_loss(&losses, "each rank's values");
    if (losses.len)
        pc_warn(warnings, options->remove ? PC_URGENT_NOTE : PC_NOTE,
                "%s: %s cannot hold %s; a .pcprof file keeps everything", path, format->name,
                pc_buffer_text(&losses));
    pc_buffer_free(&losses);
}

void pc_output_describe_losses(const pc_merge_options *options, const pc_format *format,
                               const char *path, const pc_profile *profile, pc_warnings *warnings) {
    uint32_t metric;
    if (!pc_output_metric(options, format, profile, &metric, &(pc_error){0}))
        return;
    if (!options->format &&
        pc_format_has_extension(
            &(pc_format){.extensions = ".gz .zst .json .txt .csv .pb .png .jpg .pdf"}, path) &&
        !pc_format_has_extension(format, path))
        pc_warn(warnings, PC_NOTE,
                "%s: no format has this extension, so it is a plain pstats file; see --format",
                path);
    note_losses(options, format, path, profile, metric, warnings);
    if (pc_is_upper_bound(profile, metric))
        pc_warn(warnings, PC_NOTE, "%s: %.*s is the " PC_UPPER_BOUND_LABEL, path,
                PC_BYTES_ARGS(pc_metric_name(&profile->dictionary, metric)));
}

static bool write_within_limit(const pc_format *format, const pc_profile *profile,
                               const pc_write_options *options, pc_buffer *out, pc_error *err) {
    uint32_t listed = format->holds & PC_HOLDS_METRICS ? PC_NONE : options->metric;
    if (format->lists_stacks && !pc_tree_check_listing(profile, listed, err))
        return false;
    return format->write(profile, options, out, err);
}

bool pc_output_write(const pc_merge_options *options, const pc_format *format, const char *path,
                     const pc_profile *profile, pc_buffer *out, pc_error *err) {
    pc_write_options writing = {.bare_names = options->bare_names,
                                .only_largest = options->only_largest,

                                .waits = &options->waits,
                                .sources = &options->sources};
    if (!pc_output_metric(options, format, profile, &writing.metric, err))
        return false;
    pc_profile estimate = {0};
    const pc_profile *shown =
        format->holds & PC_HOLDS_STATS ? profile : pc_profile_as_tree(profile, &estimate, err);
    bool ok = shown && (write_within_limit(format, shown, &writing, out, err) ||
                        pc_fail_in(err, "%s", path));
    pc_profile_free(&estimate);
    return ok;
}
