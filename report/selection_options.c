#include "report/selection_options.h"

#include "analysis/functions/sort_spec.h"

bool pc_parse_sort(const char *value, void *field, pc_error *err) {
    return pc_selection_sort(field, value, err);
}

bool pc_parse_restriction(const char *value, void *field, pc_error *err) {
    return pc_selection_restrict(field, value, err);
}

bool pc_prepare_pstats_text(pc_report_request *request, pc_error *err) {
    if (request->wanted_form & ~(unsigned)PC_FORM_TEXT)
        return pc_fail(err, PC_ERR_USAGE, "--pstats is text, and has no other form");
    request->forms = PC_FORM_TEXT;
    return true;
}
