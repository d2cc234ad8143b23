#include "report/where/prefix_tree.h"

#include "report/where/verdict.h"

#include <errno.h>

/* Of a run of frames without a fork, a short tree keeps the first and the last few. */
enum { SCREEN_ROWS = 14, KEPT_AT_END = 3, MOST_LEVELS = 16 };

typedef struct {
    uint32_t children;           /* nodes beneath it, and groups that end at it */
    uint32_t children_left;      /* while it is drawn */
    uint32_t last_group;         /* the place in the order, plus one, of the last that ends at it */
    uint32_t from_fork, to_fork; /* frames above and below it in its run */
    uint32_t level;              /* forks above it */
    pc_rankset ranks;            /* only in the first frame of a run */
} tree_node;

typedef struct {
    const pc_render_context *context;
    const pc_where *where;
    const uint32_t *order;
    bool is_short;
    pc_sparse_array nodes; /* tree_node by node, in depth-first order */
    pc_ids earlier_group;  /* by place in the order: the one before at its node, plus one */
    bool continues[MOST_LEVELS];
    const pc_rankset *run_ranks; /* of the run that is being drawn */
    pc_table table;
} tree;

static const pc_stack_group *group_at(const tree *t, size_t place) {
    return &t->where->groups.list.items[t->order[place]];
}

static uint32_t end_of(const tree *t, const pc_stack_group *group) {
    return t->is_short ? group->place.call : group->place.stack;
}

static uint32_t parent_of(const tree *t, uint32_t node) {
    return t->context->dictionary->nodes.items[node].parent;
}

static tree_node *node_at(const tree *t, uint32_t node) {
    return PC_FIND(&t->nodes, tree_node, node);
}

static bool add_path(tree *t, size_t place) {
    uint32_t end = end_of(t, group_at(t, place));
    for (uint32_t node = end; node != PC_NONE; node = parent_of(t, node)) {
        tree_node *cell = PC_TOUCH(&t->nodes, tree_node, node);
        if (!cell)
            return false;
        if (cell->children++)
            break;
    }
    tree_node *last = node_at(t, end);
    uint32_t earlier = last->last_group;
    last->last_group = (uint32_t)place + 1;
    return PC_PUSH(t->earlier_group, earlier);
}

static bool lay_out(tree *t, size_t count) {
    pc_sparse_array_clear(&t->nodes);
    t->earlier_group.len = 0;
    for (size_t place = 0; place < count; place++)
        if (!add_path(t, place))
            return false;
    if (!pc_sparse_array_sort(&t->nodes, sizeof(tree_node)))
        return false;
    tree_node *cells = PC_CELLS(&t->nodes, tree_node);
    for (size_t slot = 1; slot < t->nodes.len; slot++) {
        const tree_node *parent = node_at(t, parent_of(t, t->nodes.ids[slot]));
        bool starts_run = parent->children > 1 || parent == cells;
        cells[slot].from_fork = starts_run ? 0 : parent->from_fork + 1;
        cells[slot].level = parent->level + (parent->children > 1);
    }
    for (size_t slot = t->nodes.len; slot-- > 1;)
        if (cells[slot].from_fork)
            node_at(t, parent_of(t, t->nodes.ids[slot]))->to_fork = cells[slot].to_fork + 1;
    return true;
}

/* A run's frames that are left out share the row of the first of them. */
static bool is_left_out(const tree *t, const tree_node *cell) {
    return t->is_short && cell->from_fork && cell->to_fork >= KEPT_AT_END &&
           cell->from_fork + cell->to_fork > KEPT_AT_END + 1;
}

static size_t count_rows(const tree *t) {
    size_t rows = 0;
    for (size_t slot = 1; slot < t->nodes.len; slot++) {
        const tree_node *cell = &PC_CELLS(&t->nodes, tree_node)[slot];
        rows += !is_left_out(t, cell) || cell->from_fork == 1;
        for (uint32_t next = cell->last_group; next && cell->children > 1;
             next = t->earlier_group.items[next - 1])
            rows++;
    }
    return rows;
}

/* A frame has the ranks of all groups that pass through it, shown or not. */
static bool gather_ranks(tree *t, size_t total) {
    for (size_t place = 0; place < total; place++) {
        const pc_stack_group *group = group_at(t, place);
        for (uint32_t node = group->place.stack; node != PC_ROOT; node = parent_of(t, node)) {
            tree_node *cell = node_at(t, node);
            if (cell && !cell->from_fork && !pc_rankset_unite(&cell->ranks, &group->ranks))
                return false;
        }
    }
    return true;
}

/* `fork` is the node at which this row branches off, or NULL if it goes on from the row above. */
static void add_guides(tree *t, uint32_t level, tree_node *fork) {
    static const char *const guides[2][4] = {{"   ", "│  ", "└─ ", "├─ "},
                                             {"   ", "|  ", "`- ", "|- "}};
    level = PC_MIN(level, MOST_LEVELS);
    if (fork && level)
        t->continues[level - 1] = --fork->children_left;
    for (uint32_t i = 0; i < level; i++)
        pc_buffer_add_text(
            &t->table.scratch,
            guides[t->context->view->ascii][t->continues[i] + 2 * (fork && i + 1 == level)]);
}

static void add_ranks_cell(tree *t, const pc_rankset *ranks, const pc_stack_group *group) {
    pc_where_add_ranks(&t->table.scratch, ranks);
    pc_table_add_scratch(&t->table,
                         group && pc_where_suspects(t->where, group) ? PC_RED : PC_PLAIN);
}

static void add_state_cells(tree *t, const pc_stack_group *group) {
    pc_buffer *cell = &t->table.scratch;
    if (!group) {
        pc_table_skip(&t->table, 2);
        return;
    }
    pc_table_add_text(&t->table, PC_PLAIN, pc_figure_duration(group->seconds).text);
    if (!pc_where_add_peer(cell, group))
        pc_buffer_add_text(cell, pc_activity_name(group->activity));
    if (group->tag >= 0)
        pc_buffer_printf(cell, ", tag %d", group->tag);
    if (group->threads > pc_rankset_size(&group->ranks))
        pc_buffer_printf(cell, ", %zu threads", group->threads);
    if (group->is_silent)
        pc_buffer_printf(cell, ", %s earlier", pc_figure_duration(group->lag).text);
    pc_table_add_scratch(&t->table, pc_where_suspects(t->where, group) ? PC_RED : PC_PLAIN);
}

static void add_frame_row(tree *t, uint32_t node, tree_node *cell) {
    bool ends = cell->children == 1 && cell->last_group;
    const pc_stack_group *group = ends ? group_at(t, cell->last_group - 1) : NULL;
    tree_node *parent = node_at(t, parent_of(t, node));
    if (!cell->from_fork)
        t->run_ranks = &cell->ranks;
    add_ranks_cell(t, group ? &group->ranks : t->run_ranks, group);
    add_guides(t, cell->level, parent->children > 1 ? parent : NULL);
    if (is_left_out(t, cell))
        pc_buffer_printf(&t->table.scratch, "(%u frames)", cell->to_fork + 1 - KEPT_AT_END);
    else
        pc_label_frame(&t->table.scratch, &t->context->labels,
                       t->context->dictionary->nodes.items[node].frame);
    pc_table_add_scratch(&t->table, is_left_out(t, cell) ? PC_DIM : PC_CYAN);
    add_state_cells(t, group);
}

static void add_rows(tree *t) {
    for (size_t slot = 0; slot < t->nodes.len; slot++) {
        tree_node *cell = &PC_CELLS(&t->nodes, tree_node)[slot];
        cell->children_left = cell->children;
        if (slot && (!is_left_out(t, cell) || cell->from_fork == 1))
            add_frame_row(t, t->nodes.ids[slot], cell);
        for (uint32_t next = cell->last_group; next && cell->children > 1;
             next = t->earlier_group.items[next - 1]) {
            const pc_stack_group *group = group_at(t, next - 1);
            add_ranks_cell(t, &group->ranks, group);
            add_guides(t, cell->level + 1, cell);
            pc_buffer_add_text(&t->table.scratch, "(here)");
            pc_table_add_scratch(&t->table, PC_DIM);
            add_state_cells(t, group);
        }
    }
}

size_t pc_where_write_tree(const pc_render_context *context, const pc_where *where,
                           const uint32_t *order, size_t total, size_t count) {
    static const pc_heading headings[] = {{"ranks", PC_NAMES, 0},
                                          {"stack", PC_NAMES, 0},
                                          {"for", PC_NUMBERS, 0},
                                          {"state", PC_NAMES, 0}};
    tree t = {context, where, order, !count,
              .table = {.headings = headings, .columns = PC_COUNT(headings)}};
    bool ok = true;
    for (; t.is_short && count < total; count++) {
        ok = lay_out(&t, count + 1);
        if (!ok || (count >= 2 && count_rows(&t) > SCREEN_ROWS))
            break;
    }
    ok = ok && lay_out(&t, count) && gather_ranks(&t, total);
    if (ok)
        add_rows(&t);
    else
        context->out->failure = ENOMEM;
    pc_table_finish(&t.table, context->view, context->out);
    for (size_t slot = 0; slot < t.nodes.len; slot++)
        pc_rankset_free(&PC_CELLS(&t.nodes, tree_node)[slot].ranks);
    pc_sparse_array_free(&t.nodes);
    free(t.earlier_group.items);
    return count;
}
