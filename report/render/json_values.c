#include "report/render/json_values.h"

#include "analysis/memory/allocations.h"
#include "base/text.h"
#include "merge/lookup.h"

#include <errno.h>
#include <float.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

void pc_json_double(pc_buffer *out, double number) {
    char text[32] = "null";
    for (int digits = DBL_DIG; isfinite(number) && digits <= DBL_DECIMAL_DIG; digits++) {
        snprintf(text, sizeof text, "%.*g", digits, number);
        if (strtod(text, NULL) == number)
            break;
    }
    pc_buffer_add_text(out, text);
}

void pc_json_value(pc_buffer *out, pc_value value, int64_t scale) {
    if (value % scale == 0)
        pc_value_format(out, value, scale);
    else
        pc_json_double(out, pc_value_to_double(value, scale));
}

void pc_json_head(pc_buffer *out, const pc_profile *profile, uint32_t metric) {
    pc_json_head_with_total(out, profile, metric, pc_values_total(&profile->values, metric));
}

void pc_json_head_with_total(pc_buffer *out, const pc_profile *profile, uint32_t metric,
                             pc_value total) {
    pc_buffer_printf(out, "\"ranks\": %zu, \"metric\": ", pc_profile_rank_count(profile, metric));
    pc_text_add_json(out, pc_metric_name(&profile->dictionary, metric));
    pc_buffer_add_text(out, ", \"unit\": ");
    pc_text_add_json(out, pc_metric_unit(&profile->dictionary, metric));
    pc_buffer_add_text(out, ", \"total\": ");
    pc_json_value(out, total, pc_metric_scale(&profile->dictionary, metric));
    if (pc_is_upper_bound(profile, metric))
        pc_buffer_add_text(out, ", \"upper_bound\": true");
    pc_rankset unknown = {0};
    if (!pc_profile_unknown_ranks(profile, metric, &unknown))
        out->failure = ENOMEM;
    if (unknown.len) {
        pc_buffer_add_text(out, ", \"unknown_ranks\": \"");
        pc_rankset_format(&unknown, out);
        pc_buffer_add_byte(out, '"');
    }
    pc_rankset_free(&unknown);
}
