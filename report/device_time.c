#include "report/device_time.h"

#include "merge/annotations.h"
#include "merge/lookup.h"
#include "report/render/fields.h"

#include <inttypes.h>

static const char *const parts[] = {PC_NOTE_DEVICE_COMPUTE, PC_NOTE_DEVICE_COMMUNICATION,
                                    PC_NOTE_DEVICE_MEMORY, PC_NOTE_DEVICE_IDLE};

bool pc_has_device_time(const pc_profile *profile) {
    return pc_profile_find_note(profile, PC_ROOT, PC_NOTE_DEVICE_COMPUTE) != PC_NONE;
}

void pc_put_device_time(pc_render_context *context, const pc_rank *row) {
    for (size_t i = 0; i < PC_COUNT(parts); i++)
        pc_put_scaled(context, parts[i], pc_rank_fact(row, context->dictionary, parts[i]),
                      PC_SECOND);
}

static void add_cells(pc_table *table, const pc_dictionary *dictionary, const pc_rank *row) {
    double times[PC_COUNT(parts)];
    double whole = 0;
    for (size_t i = 0; i < PC_COUNT(parts); i++) {
        const pc_value *time = pc_rank_fact(row, dictionary, parts[i]);
        if (!time)
            return;
        times[i] = (double)*time;
        whole += times[i];
    }
    pc_table_printf(table, PC_PLAIN, "%" PRIu32, row->number);
    for (size_t i = 0; i < PC_COUNT(parts); i++) {
        pc_table_add_text(table, PC_PLAIN, pc_figure_of(dictionary, PC_TIME, times[i]).text);
        pc_table_add_text(table, PC_PLAIN, pc_figure_percent(times[i], whole).text);
    }
}

void pc_write_device_time(pc_render_context *context, size_t count) {
    static const pc_heading headings[] = {
        {"rank", PC_NUMBERS, 0}, {"compute", PC_NUMBERS, 0},
        {"%", PC_NUMBERS, 1},    {"communication", PC_NUMBERS, 0},
        {"%", PC_NUMBERS, 1},    {"memory", PC_NUMBERS, 0},
        {"%", PC_NUMBERS, 1},    {"idle", PC_NUMBERS, 0},
        {"%", PC_NUMBERS, 1},
    };
    pc_buffer_add_byte(context->out, '\n');
    pc_render_paragraph(
        context, PC_BOLD,
        "Device time (communication and memory only where compute does not hide them):");
    pc_table table = {.headings = headings, .columns = PC_COUNT(headings)};
    for (size_t i = 0; i < count; i++)
        add_cells(&table, context->dictionary, &context->profile->rows.items[i]);
    pc_table_finish(&table, context->view, context->out);
}

bool pc_compare_devices(pc_imbalance *imbalance, const pc_wait_rules *rules, size_t detailed,
                        pc_error *err) {
    const pc_profile *profile = imbalance->matrix.profile;
    uint32_t metric = pc_profile_find_metric(profile, PC_METRIC_DEVICE);
    if (metric == PC_NONE || !pc_has_device_time(profile) ||
        pc_profile_population(profile, metric).count < 2)
        return true;
    double of_hosts = imbalance->findings.len ? imbalance->findings.items[0].excess : 0;
    pc_imbalance devices;
    bool ok = pc_imbalance_find(&devices, profile, PC_METRIC_DEVICE, rules, 0, err);
    bool are_worse = ok && devices.findings.len && devices.findings.items[0].excess > of_hosts &&
                     devices.findings.items[0].kind == PC_FINDING_WORK;
    pc_imbalance_free(&devices);
    if (!are_worse)
        return ok;
    pc_imbalance_free(imbalance); /* it points into itself, so it cannot be moved */
    return pc_imbalance_find(imbalance, profile, PC_METRIC_DEVICE, rules, detailed, err);
}
