#include "report/top_by_rank.h"

#include "analysis/imbalance/rank_matrix.h"
#include "base/cancel.h"
#include "merge/store/load.h"
#include "report/render/fields.h"
#include "report/render/packed.h"

#include <math.h>

typedef struct {
    pc_render_context *context;
    pc_population population;
    const pc_function *functions;
    size_t count;
    /* The frames' fields, written once, since quoting them for each rank would take most time. */
    pc_buffer fields;
    size_t *field_ends;
    double *cells; /* if the form is packed: one rank's frames, and `count` later its values */
} table;

static bool write_fields_once(table *t, pc_error *err) {
    pc_render_context aside = *t->context; /* a view; it owns nothing */
    aside.out = &t->fields;
    if (!(t->field_ends = PC_NEW_ARRAY(size_t, t->count + 1)))
        return pc_fail_nomem(err);
    for (size_t i = 0; i < t->count; i++) {
        aside.json = (pc_json_writer){aside.out, .compact = aside.view->form == PC_AS_CSV};
        pc_put_frame(&aside, t->functions[i].frame);
        t->field_ends[i + 1] = t->fields.len;
    }
    return pc_buffer_finish(&t->fields, err);
}

static bool prepare_packing(table *t, pc_error *err) {
    if (!pc_packed_check(t->context, err))
        return false;
    t->cells = PC_NEW_ARRAY(double, 2 * t->count);
    return t->cells || pc_fail_nomem(err);
}

/* Whether a rank that has no stored value of the function may still have run it. */
static bool may_have_run(const table *t, const pc_rank *row, uint32_t frame) {
    pc_spread_summary spread;
    return pc_rank_is_inexact(row) &&
           (!pc_profile_spread(t->context->profile, t->population, t->context->metric,
                               PC_BY_FUNCTION, frame, 0, &spread) ||
            (spread.max && pc_rankset_has(spread.ranks, row->number)));
}

static bool has_row(const table *t, const pc_rank *row, uint32_t frame, const pc_value *value) {
    return value ? *value != 0 : may_have_run(t, row, frame);
}

static void write_rank(const table *t, const pc_rank *row, const pc_sparse_array *self) {
    pc_render_context *context = t->context;
    for (size_t i = 0; i < t->count; i++) {
        const pc_value *value = PC_FIND(self, pc_value, t->functions[i].frame);
        if (!has_row(t, row, t->functions[i].frame, value))
            continue;
        pc_row_begin(context);
        pc_put_integer(context, "rank", row->number);
        pc_put_name(context, "host", pc_dictionary_text(context->dictionary, row->host));
        pc_json_begin_value(&context->json, NULL);
        pc_buffer_add(context->out, t->fields.data + t->field_ends[i],
                      t->field_ends[i + 1] - t->field_ends[i]);
        pc_put_scaled(context, "self", value, context->scale);
        pc_row_end(context);
    }
}

static void write_packed_rank(const table *t, const pc_rank *row, const pc_sparse_array *self) {
    pc_render_context *context = t->context;
    double *frames = t->cells;
    double *values = t->cells + t->count;
    size_t len = 0;
    for (size_t i = 0; i < t->count; i++) {
        const pc_value *value = PC_FIND(self, pc_value, t->functions[i].frame);
        if (!has_row(t, row, t->functions[i].frame, value))
            continue;
        frames[len] = (double)i;
        values[len++] = value ? pc_value_to_double(*value, context->scale) : NAN;
    }
    if (!len)
        return;
    pc_row_begin(context);
    pc_put_integer(context, "count", len);
    pc_put_integer(context, "rank", row->number);
    pc_put_name(context, "host", pc_dictionary_text(context->dictionary, row->host));
    pc_put_packed(context, "frame", frames, len);
    pc_put_packed(context, "self", values, len);
    pc_row_end(context);
}

static void write_frames(const table *t) {
    pc_rows_begin(t->context, "frames", NULL);
    for (size_t i = 0; i < t->count; i++) {
        pc_row_begin(t->context);
        pc_put_frame(t->context, t->functions[i].frame);
        pc_row_end(t->context);
    }
    pc_rows_end(t->context);
}

static bool write_ranks(const table *t, pc_error *err) {
    const pc_profile *profile = t->context->profile;
    pc_scan scan = {0};
    pc_sparse_array self = {0};
    bool ok = true;
    for (size_t i = 0; ok && i < profile->rows.len && !t->context->out->failure; i++) {
        const pc_rank *row = &profile->rows.items[i];
        if (!pc_population_has(profile, t->population, row))
            continue;
        ok = pc_may_continue(err) && pc_rank_load_self(&profile->store, &profile->dictionary, row,
                                                       t->context->metric, &scan, &self, err);
        if (ok)
            (t->cells ? write_packed_rank : write_rank)(t, row, &self);
    }
    pc_sparse_array_free(&self);
    pc_scan_free(&scan);
    return ok;
}

bool pc_write_top_by_rank(pc_render_context *context, const pc_function_table *functions,
                          size_t count, bool packed, pc_error *err) {
    const pc_profile *profile = context->profile;
    table t = {context, pc_profile_population(profile, context->metric), functions->rows.items,
               count};
    bool ok = pc_rank_matrix_require(profile, 1, "top --by-rank", err);
    if (ok && packed)
        ok = prepare_packing(&t, err);
    else if (ok)
        ok = write_fields_once(&t, err);
    if (ok) {
        pc_render_begin(context, false);
        if (context->view->form == PC_AS_JSON)
            pc_put_bool(context, "approximate", !pc_profile_is_exact(profile));
        if (packed)
            write_frames(&t);
        pc_rows_begin(context, packed ? "blocks" : "rows", "rank,host," PC_FRAME_COLUMNS ",self");
        ok = write_ranks(&t, err);
        pc_rows_end(context);
        pc_render_end(context);
    }
    pc_buffer_free(&t.fields);
    free(t.field_ends);
    free(t.cells);
    return ok;
}
