/* Reads folded stacks in one pass.
 *
 * Whether "a;b 6 2" has a frame "b" or "b 6" is known only at the end of the file, or at the first
 * line with a single number. Either way it counts 2 and its caller is "a", so until then such lines
 * are summed by caller and by the text of their last frame, which costs no more than the tree. */
#include "merge/lookup.h"
#include "merge/transform/process_names.h"
#include "proto/folded/folded.h"
#include "proto/folded/stacks.h"
#include "proto/folded/syntax.h"

#include <inttypes.h>

typedef struct {
    uint32_t caller, text;
} undecided_leaf;

typedef struct {
    pc_builder *dump;
    const char *asked_metric;  /* "NAME:UNIT" from the options, or NULL */
    const char *stated_metric; /* the same from Austin's header */
    uint32_t metric;           /* PC_NONE until the first stack after a header */
    int64_t scale;
    pc_folded_stacks stacks;

    bool has_single_count; /* so the file is not differential */
    pc_strings leaf_texts;
    PC_KEYS(undecided_leaf) undecided;
    PC_VECTOR(pc_value) undecided_values;

    pc_buffer unfinished; /* the lines so far of a stack whose command line has line breaks */
    uint64_t line_number, good_lines, bad_lines, first_bad_line;
} reader;

static void free_reader(reader *r) {
    pc_folded_stacks_free(&r->stacks);
    pc_strings_free(&r->leaf_texts);
    PC_KEYS_FREE(r->undecided);
    free(r->undecided_values.items);
    pc_buffer_free(&r->unfinished);
}

/* Lines */

static bool count_bad_line(reader *r) {
    if (!r->bad_lines++)
        r->first_bad_line = r->line_number;
    return true;
}

static bool add_value(reader *r, uint32_t node, pc_value value, pc_error *err) {
    return node == PC_NONE ? pc_fail_nomem(err)
                           : pc_builder_add(r->dump, r->metric, node, value, err);
}

static bool add_to_process(reader *r, uint32_t node, pc_value value, pc_error *err) {
    bool is_child = false;
    pc_unit unit = {.process = pc_folded_last_process(&r->stacks, &is_child),
                    .stack = PC_NONE,
                    .peer = -1,
                    .tag = -1};
    unit.flags = is_child ? PC_UNIT_WORKER : 0;
    return pc_builder_begin_unit(r->dump, unit.process ? &unit : NULL, err) &&
           add_value(r, node, value, err) && pc_builder_begin_unit(r->dump, NULL, err);
}

static bool add_stack(reader *r, pc_bytes stack, pc_value value, pc_error *err) {
    uint32_t node = pc_folded_find_stack(&r->stacks, stack);
    if (node == PC_FOLDED_DAMAGED)
        return count_bad_line(r);
    r->good_lines++;
    return (pc_bytes_starts(stack, "process ") ? add_to_process : add_value)(r, node, value, err);
}

/* `stack` ends in a number, which may be a first column. */
static bool add_undecided(reader *r, pc_bytes stack, pc_value value, pc_error *err) {
    if (pc_folded_is_damaged(stack))
        return count_bad_line(r);
    const uint8_t *separator = memrchr(stack.data, ';', stack.len);
    size_t callers = separator ? (size_t)(separator - stack.data) : 0;
    pc_bytes text = pc_bytes_slice(stack, callers + (separator != NULL), stack.len);
    undecided_leaf leaf = {pc_folded_find_stack(&r->stacks, pc_bytes_slice(stack, 0, callers)),
                           pc_strings_intern(&r->leaf_texts, text)};
    uint32_t id =
        leaf.caller == PC_NONE || leaf.text == PC_NONE ? PC_NONE : PC_INTERN(r->undecided, &leaf);
    if (id == PC_NONE || !PC_EXTEND(r->undecided_values, r->undecided.len))
        return pc_fail_nomem(err);
    pc_value *sum = &r->undecided_values.items[id];
    *sum = PC_MIN(*sum + value, PC_VALUE_LIMIT); /* which pc_builder_add will refuse */
    r->good_lines++;
    return true;
}

static bool settle_undecided(reader *r, pc_error *err) {
    for (size_t id = 0; id < r->undecided.len; id++) {
        undecided_leaf leaf = r->undecided.items[id];
        pc_bytes text = r->leaf_texts.items[leaf.text];
        if (!r->has_single_count)
            pc_folded_take_number(&text);
        else if (leaf.caller == PC_ROOT && pc_folded_is_blank(text.data[0]))
            text = pc_bytes_slice(text, 1, text.len);
        if (!add_value(r, pc_folded_find_child(&r->stacks, leaf.caller, text),
                       r->undecided_values.items[id], err))
            return false;
    }
    return true;
}

static bool parse_count(pc_bytes count, int64_t scale, pc_value *value) {
    enum { SAFE_DIGITS = 18 };
    int64_t whole = 0;
    for (size_t at = 0; at < count.len; at++) {
        if (at == SAFE_DIGITS || !pc_is_digit(count.data[at]))
            return pc_value_parse(count, scale, value);
        whole = whole * 10 + (count.data[at] - '0');
    }
    *value = (pc_value)whole * scale;
    return *value < PC_VALUE_LIMIT;
}

/* In " 6 2" the blank is what makes 6 a first column, of an empty stack. */
static pc_bytes with_indent(pc_bytes text, pc_bytes stack) {
    if (!stack.len || stack.data == text.data)
        return stack;
    pc_bytes indented = {stack.data - 1, stack.len + 1};
    pc_bytes rest = indented;
    return pc_folded_take_number(&rest).len && !rest.len ? indented : stack;
}

static bool declare_metric(reader *r, pc_error *err) {
    const char *text = r->asked_metric ? r->asked_metric : r->stated_metric;
    pc_metric_label label = pc_metric_label_of(pc_bytes_of(text ? text : "samples:count"));
    r->metric = pc_builder_metric(r->dump, label.name, label.unit, &r->scale);
    return r->metric != PC_NONE || pc_fail_nomem(err);
}

/* Python 3.15 starts each stack with "tid:N" or a Python file. Austin's stacks, if its header was
 * filtered out, still start with a process and a thread, and go on with a function that has a file.
 */
static void detect_producer(pc_folded_stacks *stacks, pc_bytes stack) {
    pc_bytes first = pc_bytes_split(&stack, ';');
    pc_bytes file = pc_folded_parse_colon_frame(first).file;
    if (pc_name_is_only_id(first) || pc_bytes_ends(file, ".py") ||
        pc_bytes_starts(file, "<frozen "))
        stacks->has_colon_frames = true;
    if (!pc_bytes_starts(first, "P") || !pc_folded_is_austin_id(first) ||
        !pc_folded_is_austin_id(pc_bytes_split(&stack, ';')))
        return;
    pc_bytes third = pc_bytes_split(&stack, ';');
    if (pc_folded_parse_colon_frame(third).file.len || pc_folded_parse_frame(third).file.len)
        stacks->has_colon_frames = stacks->is_austin = true;
}

static bool read_stack(reader *r, pc_bytes text, pc_folded_line line, pc_error *err) {
    if (r->metric == PC_NONE && !declare_metric(r, err))
        return false;
    if (!r->good_lines)
        detect_producer(&r->stacks, line.text);
    pc_value value;
    if (!parse_count(line.count, r->scale, &value))
        return count_bad_line(r);
    if (!r->has_single_count) {
        pc_bytes stack = with_indent(text, line.text);
        pc_bytes rest = stack;
        if (!r->stacks.is_austin && pc_folded_take_number(&rest).len)
            return add_undecided(r, stack, value, err);
        r->has_single_count = true;
    }
    return add_stack(r, line.text, value, err);
}

static bool read_comment(reader *r, pc_bytes text, pc_error *err) {
    r->stacks.is_austin |= pc_bytes_starts(text, PC_FOLDED_AUSTIN_MARK);
    if (!r->stacks.is_austin)
        return true;
    r->stacks.has_colon_frames = true;
    if (pc_bytes_starts(text, "# mode: ")) {
        r->stated_metric = pc_bytes_is(text, "# mode: memory") ? "memory:bytes" : "time:us";
        r->metric = PC_NONE;
    }
    return !pc_bytes_is(text, "# mode: full") ||
           pc_fail(err, PC_ERR_UNSUPPORTED,
                   "line %" PRIu64 ": Austin's full mode has three numbers on a line, and folded "
                   "stacks have one; record without --full",
                   r->line_number);
}

static bool read_line(reader *r, pc_bytes text, pc_error *err) {
    pc_folded_line line = pc_folded_parse_line(text);
    if (line.kind == PC_FOLDED_BAD && r->stacks.is_austin) /* memory that was given back */
        line = pc_folded_parse_negative_line(line.text);
    if (line.kind == PC_FOLDED_STACK)
        return read_stack(r, text, line, err);
    if (line.kind == PC_FOLDED_COMMENT && !pc_folded_is_damaged(line.text))
        return read_comment(r, line.text, err);
    return line.kind == PC_FOLDED_BLANK || count_bad_line(r);
}

static void drop_unfinished(reader *r) {
    if (r->unfinished.len)
        count_bad_line(r);
    r->unfinished.len = 0;
}

/* Joins the lines of one of py-spy's stacks. Read alone, those after a line break in a command line
 * would become frames, with the arguments in them. */
static bool read_process_line(reader *r, pc_bytes text, pc_error *err) {
    bool is_first = pc_process_label_length(text);
    if (is_first)
        drop_unfinished(r);
    else if (!r->unfinished.len)
        return read_line(r, text, err);
    pc_folded_line line = pc_folded_parse_line(text);
    pc_bytes stack = line.text;
    pc_folded_take_number(&stack); /* the other count of a comment or a differential line */
    bool is_last = line.count.len && !pc_folded_ends_in_command(stack, !is_first);
    if (is_first && is_last)
        return read_line(r, text, err);
    text.len -= pc_bytes_ends(text, "\r");
    pc_buffer_add_bytes(&r->unfinished, text);
    pc_buffer_add_byte(&r->unfinished, ' ');
    if (r->unfinished.failure)
        return pc_fail_nomem(err);
    if (!is_last)
        return true;
    pc_bytes whole = pc_buffer_bytes(&r->unfinished);
    r->unfinished.len = 0;
    return read_line(r, whole, err);
}

static bool read_lines(reader *r, pc_stream *in, pc_error *err) {
    pc_bytes head = {in->at, PC_MIN(pc_stream_available(in), PC_HEAD_SIZE)};
    uint8_t line_end = pc_folded_line_end(head);
    pc_bytes text;
    while (pc_stream_take_until(in, line_end, &text)) {
        /* Where compressed data is cut, the last count may have lost digits. */
        if (in->failure.code && text.data + text.len == in->end)
            break;
        r->line_number++;
        bool may_have_command = r->unfinished.len || pc_bytes_starts(text, "process ");
        if (!(may_have_command ? read_process_line(r, text, err) : read_line(r, text, err)))
            return false;
    }
    drop_unfinished(r);
    return true;
}

/* The file */

static bool add_remark(reader *r, pc_error *err) {
    pc_error *remark = &r->dump->remark;
    if (r->bad_lines && !r->good_lines)
        return pc_fail(err, PC_ERR_MALFORMED, "line %" PRIu64 ": not a stack and a count",
                       r->first_bad_line);
    r->dump->partial = r->bad_lines > 0;
    if (r->bad_lines)
        pc_error_set(remark, PC_ERR_MALFORMED,
                     "skipped %" PRIu64 " line%s not a stack and a count (%sline %" PRIu64 ")",
                     r->bad_lines, r->bad_lines == 1 ? " that is" : "s that are",
                     r->bad_lines == 1 ? "" : "the first is ", r->first_bad_line);
    else if (r->good_lines && !r->has_single_count)
        pc_error_set(
            remark, PC_OK,
            "every line ends in two numbers, so it was read as differential: the second counts");
    return true;
}

static bool read_file(reader *r, pc_stream *in, pc_error *err) {
    if (!read_lines(r, in, err))
        return false;
    if (r->metric == PC_NONE && !declare_metric(r, err))
        return false;
    return settle_undecided(r, err) && add_remark(r, err);
}

bool pc_folded_read(pc_stream *in, const pc_read_options *options, pc_builder *dump,
                    pc_error *err) {
    if (pc_folded_is_utf16(pc_stream_window(in)))
        return pc_fail(err, PC_ERR_FOREIGN,
                       "UTF-16 text; if it is a profile, convert it first with "
                       "`iconv -f UTF-16 -t UTF-8`");
    reader r = {.dump = dump,
                .asked_metric = options->input_metric,
                .metric = PC_NONE,
                .stacks = pc_folded_stacks_of(dump)};
    bool ok = read_file(&r, in, err);
    free_reader(&r);
    return ok;
}
