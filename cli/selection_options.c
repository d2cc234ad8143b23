#include "cli/selection_options.h"

#include "analysis/functions/sort_spec.h"

bool pc_parse_sort(const char *value, void *field, pc_error *err) {
    return pc_selection_sort(field, value, err);
}

bool pc_parse_restriction(const char *value, void *field, pc_error *err) {
    return pc_selection_restrict(field, value, err);
}

bool pc_check_pstats_form(bool as_pstats, const pc_render_options *view, pc_error *err) {
    return !as_pstats || view->form == PC_AS_TEXT ||
           pc_fail(err, PC_ERR_USAGE, "--pstats is text, and goes with neither --json nor --csv");
}
