/* Reports the sum of one metric over all ranks, as a bare number in its base unit or as JSON. */
#include "analysis/memory/allocations.h"
#include "analysis/unknown_ranks.h"
#include "report/registry.h"
#include "report/render/fields.h"

static bool render(pc_render_context *context, const pc_report_call *call, pc_error *err) {
    const pc_profile *profile = context->profile;
    uint32_t metric;
    if (!pc_profile_choose_metric(profile, context->view->metric, &metric, err))
        return false;
    pc_render_context_set(context, profile, metric);
    if (context->view->form == PC_AS_JSON) {
        pc_json_begin_object(&context->json, NULL);
        pc_put_head(context, metric, context->total);
        pc_json_end_object(&context->json);
        return true;
    }
    if (pc_is_upper_bound(profile, metric))
        pc_buffer_add_text(&call->answer->note, "this is the " PC_UPPER_BOUND_LABEL);
    else
        pc_unknown_ranks_describe(profile, metric, &call->answer->note);
    /* Nobody measures time more finely, and the further digits are those of binary fractions. */
    pc_value total = context->scale == PC_SECOND ? pc_value_divide(context->total, PC_NANOSECOND)
                                                 : context->total;
    pc_value_format(context->out, total, PC_ONE); /* with no exponent, which shells cannot read */
    pc_buffer_add_byte(context->out, '\n');
    return true;
}

const pc_report pc_total_report = {
    .name = "total",
    .summary = "one number, for scripts",
    .description =
        "Prints the sum of one metric over all ranks, in its base unit: seconds, bytes or\n"
        "a count.\n"
        "\n"
        "Example:\n"
        "  profconcat total --metric calls 'prof.%d'\n",
    .forms = PC_FORM_TEXT | PC_FORM_JSON,
    .takes = PC_TAKES_WINDOW | PC_TAKES_METRIC,
    .render = render,
};
