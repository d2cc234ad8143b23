#include "report/total.h"

#include "merge/lookup.h"
#include "report/render/json_values.h"

bool pc_report_total(const pc_profile *profile, const pc_render_options *view, pc_buffer *out,
                     pc_error *err) {
    uint32_t metric;
    if (!pc_profile_choose_metric(profile, view->metric, &metric, err))
        return false;
    pc_value total = pc_values_total(&profile->values, metric);
    /* Nobody measures time more finely, and the further digits are those of binary fractions. */
    if (pc_metric_scale(&profile->dictionary, metric) == PC_SECOND)
        total = pc_value_divide(total, PC_NANOSECOND);
    if (view->form == PC_AS_JSON) {
        pc_buffer_add_byte(out, '{');
        pc_json_head(out, profile, metric);
        pc_buffer_add_byte(out, '}');
    } else {
        pc_value_format(out, total, PC_ONE); /* never with an exponent, which shells cannot read */
    }
    pc_buffer_add_byte(out, '\n');
    return true;
}
