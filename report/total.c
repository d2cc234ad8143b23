#include "report/total.h"

#include "merge/lookup.h"
#include "report/render/fields.h"

bool pc_report_total(const pc_profile *profile, const pc_render_options *view, pc_buffer *out,
                     pc_error *err) {
    uint32_t metric;
    if (!pc_profile_choose_metric(profile, view->metric, &metric, err))
        return false;
    pc_render_context context = pc_render_context_of(profile, metric, view, out);
    if (view->form == PC_AS_JSON) {
        pc_json_begin_object(&context.json, NULL);
        pc_put_head(&context, metric, context.total);
        pc_json_end_object(&context.json);
        return true;
    }
    /* Nobody measures time more finely, and the further digits are those of binary fractions. */
    pc_value total =
        context.scale == PC_SECOND ? pc_value_divide(context.total, PC_NANOSECOND) : context.total;
    pc_value_format(out, total, PC_ONE); /* never with an exponent, which shells cannot read */
    pc_buffer_add_byte(out, '\n');
    return true;
}
