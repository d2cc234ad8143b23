#include "report/tree_text.h"

#include "analysis/memory/allocations.h"
#include "base/cancel.h"
#include "base/text.h"
#include "merge/frame_name.h"

/* Indentation starts again after so many levels, or a deep stack's text would be quadratic. */
enum { MOST_LEVELS = 60, FEWEST_LEVELS = 10, LONGEST_RANK_SET = 20, LIBRARIES = 3 };

/* A row's place among the lines that are shown, where folded rows are not. */
typedef struct {
    uint32_t above; /* the nearest row above it that is not folded */
    uint32_t level;
    uint32_t lines_left;                          /* beneath it */
    uint32_t folded;                              /* in the group that it opens */
    uint32_t libraries[LIBRARIES], library_count; /* a frame of each */
} line;

typedef struct {
    const pc_render_context *context;
    const pc_tree_rows *all;
    const pc_tree_row *rows;
    const pc_calltree *tree;
    pc_tree_values values;
    const pc_dictionary *dictionary;
    line *lines;
    pc_ids open; /* rows, by level */
    uint32_t levels;
    pc_table table;
    pc_heading headings[PC_TABLE_COLUMNS];
    pc_arena titles;
} printer;

static void add_heading(printer *p, const char *title, pc_content content, unsigned expendable) {
    p->headings[p->table.columns++] = (pc_heading){title, content, expendable};
}

static bool add_headings(printer *p) {
    if (p->values == PC_TREE_NAMES_ONLY) {
        add_heading(p, "", PC_NAMES, 0);
        return true;
    }
    add_heading(p, "start", PC_NUMBERS, 0);
    for (size_t i = 0; i < p->tree->options.metric_count; i++) {
        pc_buffer *title = &p->table.scratch;
        pc_buffer_add_text(title, p->values == PC_TREE_SELF ? "self " : "");
        pc_buffer_add_bytes(title, pc_metric_name(p->dictionary, p->tree->options.metrics[i]));
        const char *kept = pc_arena_copy(&p->titles, pc_buffer_bytes(title));
        title->len = 0;
        if (!kept)
            return false;
        add_heading(p, kept, PC_NUMBERS, 0);
        if (i == 0)
            add_heading(p, "%", PC_NUMBERS, 0);
    }
    add_heading(p, "max", PC_NUMBERS, 2);
    add_heading(p, "on rank", PC_NUMBERS, 2);
    add_heading(p, "only ranks", PC_WORDS, 0);
    add_heading(p, "of its samples", PC_WORDS, 0);
    add_heading(p, "function", PC_NAMES, 0);
    return true;
}

static bool shows_others(const printer *p, uint32_t row) {
    bool has_children = row + 1 < p->all->len && p->rows[row + 1].parent == row;
    pc_value other = p->rows[row].amounts->other;
    return has_children && p->rows[row].node->others && p->rows[row].group == PC_NONE &&
           p->values != PC_TREE_NAMES_ONLY && other * 100 >= p->rows[0].amounts->inclusive;
}

static void note_folded(const printer *p, line *group, uint32_t frame) {
    pc_bytes library = pc_frame_module(p->dictionary, frame);
    group->lines_left += !group->folded++;
    for (size_t i = 0; i < group->library_count; i++)
        if (pc_bytes_equal(library, pc_frame_module(p->dictionary, group->libraries[i])))
            return;
    if (library.len && group->library_count < LIBRARIES)
        group->libraries[group->library_count++] = frame;
}

static void lay_out(printer *p) {
    for (uint32_t row = 0; row < p->all->len; row++) {
        line *here = &p->lines[row];
        here->lines_left = shows_others(p, row);
        if (!row)
            continue;
        uint32_t parent = p->rows[row].parent;
        here->above = p->rows[parent].is_folded ? p->lines[parent].above : parent;
        here->level = p->lines[here->above].level + 1;
        if (p->rows[row].is_folded)
            note_folded(p, &p->lines[p->rows[row].group], p->rows[row].node->frame);
        else
            p->lines[here->above].lines_left++;
    }
}

/* For a line beneath the innermost open row. */
static void add_guides(printer *p) {
    static const char *const guides[2][4] = {{"  ", "│ ", "└─", "├─"}, {"  ", "| ", "`-", "|-"}};
    size_t level = p->open.len;
    if (!level)
        return;
    p->lines[p->open.items[level - 1]].lines_left--;
    size_t first = (level - 1) / p->levels * p->levels;
    if (first)
        pc_buffer_printf(&p->table.scratch, "+%zu ", first);
    for (size_t i = first; i < level; i++) {
        bool continues = p->lines[p->open.items[i]].lines_left;
        pc_buffer_add_text(&p->table.scratch,
                           guides[p->context->view->ascii][continues + 2 * (i + 1 == level)]);
    }
    pc_buffer_add_byte(&p->table.scratch, ' ');
}

static void add_blanks_to_name(printer *p) {
    pc_table_skip(&p->table, p->table.columns - 1 - p->table.cells.len % p->table.columns);
}

static void add_values(printer *p, uint32_t row, bool of_others) {
    const pc_amounts *amounts = p->rows[row].amounts;
    bool has_start = p->tree->options.timeline && !of_others;
    pc_table_add_text(&p->table, PC_DIM,
                      has_start
                          ? pc_render_context_figure(
                                p->context, (double)pc_tree_row_source(p->all, &p->rows[row]).start)
                                .text
                          : "");
    for (size_t i = 0; i < p->tree->options.metric_count; i++) {
        double value = (double)(of_others                   ? amounts[i].other
                                : p->values == PC_TREE_SELF ? amounts[i].self
                                                            : amounts[i].inclusive);
        bool has_negatives = p->context->whole > p->context->total;
        double whole =
            (double)(has_negatives ? p->context->whole : p->rows[0].amounts[i].inclusive);
        pc_table_printf(&p->table, of_others ? PC_DIM : PC_PLAIN, "%s%s",
                        p->rows[row].node->is_estimated ? "~" : "",
                        pc_figure_of(p->dictionary, p->tree->options.metrics[i], value).text);
        if (i == 0)
            pc_table_add_text(&p->table, PC_DIM, pc_figure_percent(value, whole).text);
    }
}

static void add_ranks(printer *p, uint32_t row) {
    pc_spread_summary spread;
    if (p->tree->population.count > 1 && p->values == PC_TREE_INCLUSIVE &&
        pc_tree_row_spread(p->all, &p->rows[row], &spread)) {
        pc_figure_cell(p->context, &p->table, (double)spread.max);
        pc_table_printf(&p->table, PC_DIM, "%u", spread.max_rank);
    } else {
        pc_table_skip(&p->table, 2);
    }
    size_t count = pc_rankset_size(&p->rows[row].ranks);
    pc_buffer *cell = &p->table.scratch;
    if (count + p->tree->population.unknown < pc_rankset_size(&p->context->profile->ranks))
        pc_rankset_format(&p->rows[row].ranks, cell);
    if (cell->len > LONGEST_RANK_SET) {
        cell->len = 0;
        pc_buffer_printf(cell, "%zu ranks", count);
    }
    pc_table_add_scratch(&p->table, PC_CYAN);
}

static void add_states(printer *p, const pc_tree_row *row) {
    pc_buffer *cell = &p->table.scratch;
    const pc_amounts *samples = pc_amounts_samples(p->tree, row->amounts);
    for (size_t i = 0; samples && samples->inclusive > 0 && i < PC_STATES; i++)
        if (samples[1 + i].inclusive)
            pc_buffer_printf(
                cell, "%s%s %s", cell->len ? ", " : "", pc_state_names[i],
                pc_figure_percent((double)samples[1 + i].inclusive, (double)samples->inclusive)
                    .text);
    pc_table_add_scratch(&p->table, PC_GREEN);
}

static void add_row(printer *p, uint32_t index) {
    const pc_tree_row *row = &p->rows[index];
    pc_buffer *cell = &p->table.scratch;
    if (p->values != PC_TREE_NAMES_ONLY) {
        add_values(p, index, false);
        add_ranks(p, index);
        add_states(p, row);
    }
    add_guides(p);
    pc_buffer_add_bytes(cell, pc_dictionary_text(p->dictionary, row->class_name));
    pc_buffer_add_text(cell, row->class_name == PC_EMPTY ? "" : ".");
    if (row->node->frame == PC_NONE)
        pc_buffer_add_text(cell, "all");
    else if (p->values == PC_TREE_NAMES_ONLY)
        pc_label_name(cell, p->dictionary, row->node->frame);
    else
        pc_label_frame(cell, &p->context->labels, row->node->frame);
    pc_table_add_scratch(&p->table, PC_PLAIN);
}

static void add_folded(printer *p, const line *group) {
    add_blanks_to_name(p);
    add_guides(p);
    pc_buffer_printf(&p->table.scratch, "[%u frames hidden]", group->folded);
    for (size_t i = 0; i < group->library_count; i++) {
        pc_buffer_add_text(&p->table.scratch, i ? ", " : " ");
        pc_buffer_add_bytes(&p->table.scratch, pc_frame_module(p->dictionary, group->libraries[i]));
    }
    pc_table_add_scratch(&p->table, PC_DIM);
}

static void close_rows(printer *p, size_t level) {
    for (; p->open.len > level; p->open.len--) {
        uint32_t row = p->open.items[p->open.len - 1];
        if (!shows_others(p, row))
            continue;
        add_values(p, row, true);
        add_blanks_to_name(p);
        add_guides(p);
        pc_table_printf(&p->table, PC_DIM, "[%u other%s]", p->rows[row].node->others,
                        pc_plural(p->rows[row].node->others));
    }
}

static bool add_rows(printer *p) {
    lay_out(p);
    for (uint32_t row = 0; row < p->all->len; row++) {
        if (p->rows[row].is_folded)
            continue;
        close_rows(p, p->lines[row].level);
        add_row(p, row);
        if (pc_is_cancelled(row) || !PC_PUSH(p->open, row))
            return false;
        if (p->lines[row].folded)
            add_folded(p, &p->lines[row]);
    }
    close_rows(p, 0);
    return true;
}

static bool hiding_lost_a_spread(const printer *p) {
    for (size_t row = 0; row < p->all->len; row++)
        if (pc_tree_row_source(p->all, &p->rows[row]).is_joined)
            return p->tree->population.count > 1 && p->values == PC_TREE_INCLUSIVE;
    return false;
}

static void add_remarks(const printer *p) {
    const pc_render_context *context = p->context;
    for (size_t i = 1; i < p->tree->options.metric_count; i++)
        if (pc_is_upper_bound(context->profile, p->tree->options.metrics[i]))
            pc_render_paragraph(context, PC_DIM, "(%.*s is the " PC_UPPER_BOUND_LABEL ")",
                                PC_BYTES_ARGS(pc_metric_name(&context->profile->dictionary,
                                                             p->tree->options.metrics[i])));
    if (hiding_lost_a_spread(p))
        pc_render_paragraph(context, PC_DIM,
                            "(paths that join over hidden frames have no max; --show-all has it)");
    size_t count = p->all->left_out;
    if (count && p->all->default_share)
        pc_render_paragraph(
            context, PC_DIM,
            "(%s more node%s; --min lowers the cut-off of %g%%, and --show-all lifts it)",
            pc_figure_count((double)count).text, pc_plural(count), 100 * p->all->default_share);
}

bool pc_tree_text(const pc_render_context *context, const pc_tree_rows *rows,
                  pc_tree_values values) {
    enum { BESIDE_GUIDES = 56 }; /* columns for values and a name */
    size_t width = context->view->width;
    size_t levels = width > BESIDE_GUIDES ? (width - BESIDE_GUIDES) / 2 : width ? 0 : MOST_LEVELS;
    printer p = {context,
                 rows,
                 rows->items,
                 rows->tree,
                 values,
                 &context->profile->dictionary,
                 PC_NEW_ARRAY(line, rows->len),
                 .levels = (uint32_t)PC_MIN(PC_MAX(levels, FEWEST_LEVELS), MOST_LEVELS)};
    p.table.headings = p.headings;
    bool ok = p.lines && add_headings(&p) && add_rows(&p);
    pc_table_finish(&p.table, context->view, context->out);
    add_remarks(&p);
    free(p.lines);
    free(p.open.items);
    pc_arena_free(&p.titles);
    return ok;
}
