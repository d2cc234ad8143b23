#include "proto/pstats/regions.h"

#include "merge/lookup.h"

/* As a writer has it, however large. */
static bool is_spelled_out(pc_bytes number) {
    return pc_is_decimal(number) && !pc_bytes_find(number, "e") && !pc_bytes_find(number, "E");
}

static bool add_line(pc_bytes line, uint64_t offset, pc_builder *dump, pc_values *values,
                     pc_error *err) {
    pc_bytes number = pc_bytes_split(&line, '\t');
    pc_metric_label label = pc_metric_label_of(pc_bytes_split(&line, '\t'));
    int64_t scale;
    uint32_t metric = pc_builder_metric(dump, label.name, label.unit, &scale);
    pc_value value;
    bool is_parsed = pc_value_parse(number, scale, &value);
    if (!label.name.len || !line.len || (!is_parsed && !is_spelled_out(number)))
        return pc_fail_at(err, PC_ERR_MALFORMED, offset, "a region's line is damaged");
    if (!is_parsed || dump->magnitude + pc_value_abs(value) >= PC_VALUE_LIMIT) {
        dump->partial = true; /* a program's counter must not cost its functions */
        pc_error_set_at(&dump->remark, PC_ERR_LIMIT, offset,
                        "the counter '%.*s' is too large, and is left out",
                        PC_BYTES_ARGS(label.name));
        return true;
    }
    dump->magnitude += pc_value_abs(value);
    uint32_t node = PC_ROOT;
    while (line.len)
        node = pc_dictionary_node(
            dump->dictionary, node,
            pc_builder_frame(dump, pc_bytes_of(""), 0, pc_bytes_split(&line, '\t')));
    return (node != PC_NONE && pc_values_add_self(values, metric, node, value)) ||
           pc_fail_nomem(err);
}

bool pc_regions_read(pc_stream *in, pc_builder *dump, pc_values *values, pc_error *err) {
    while (pc_stream_fill(in, strlen(PC_REGION_START)) &&
           pc_bytes_starts(pc_stream_window(in), PC_REGION_START)) {
        in->at += strlen(PC_REGION_START);
        uint64_t start = pc_stream_offset(in);
        pc_bytes line = {0};
        pc_stream_take_until(in, '\n', &line);
        if (pc_stream_offset(in) == start + line.len)
            return true;
        in->at--; /* the line end starts whatever follows */
        if (!add_line(line, start, dump, values, err))
            return false;
    }
    return true;
}
