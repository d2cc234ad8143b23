#include "report/render/frame_labels.h"

#include "merge/frame_name.h"

#include <inttypes.h>

static size_t common_end(pc_bytes a, pc_bytes b) {
    size_t len = 0;
    while (len < a.len && len < b.len && a.data[a.len - 1 - len] == b.data[b.len - 1 - len])
        len++;
    return len;
}

/* Orders paths as read from their ends, which puts those that end alike side by side. */
static int compare_ends(const void *left, const void *right, void *dictionary) {
    pc_bytes a = pc_dictionary_text(dictionary, *(const uint32_t *)left);
    pc_bytes b = pc_dictionary_text(dictionary, *(const uint32_t *)right);
    size_t len = common_end(a, b);
    return len == a.len || len == b.len ? PC_ORDER(a.len, b.len)
                                        : a.data[a.len - 1 - len] - b.data[b.len - 1 - len];
}

/* The length of the fewest whole parts at the end of `path` that are `shared` or longer. */
static uint32_t parts_beyond(pc_bytes path, size_t shared) {
    static const char package[] = "/__init__.py"; /* which says nothing by itself */
    if (pc_bytes_ends(path, package))
        shared = PC_MAX(shared, strlen(package));
    size_t len = PC_MAX(shared, 1);
    while (len < path.len && path.data[path.len - 1 - len] != '/')
        len++;
    return (uint32_t)PC_MIN(len, path.len);
}

bool pc_labels_init(pc_labels *labels, const pc_dictionary *dictionary, pc_error *err) {
    *labels = (pc_labels){dictionary, PC_NEW_ARRAY(uint32_t, dictionary->strings.len)};
    pc_ids files = {0};
    bool ok = labels->kept;
    for (size_t frame = 0; ok && frame < dictionary->frames.len; frame++) {
        uint32_t file = dictionary->frames.items[frame].file;
        ok = labels->kept[file] || PC_PUSH(files, file);
        labels->kept[file] = 1;
    }
    if (ok && files.len)
        qsort_r(files.items, files.len, sizeof *files.items, compare_ends, (void *)dictionary);
    size_t with_previous = 0;
    for (size_t i = 0; ok && i < files.len; i++) {
        pc_bytes path = pc_dictionary_text(dictionary, files.items[i]);
        size_t with_next =
            i + 1 < files.len ? common_end(path, pc_dictionary_text(dictionary, files.items[i + 1]))
                              : 0;
        labels->kept[files.items[i]] = parts_beyond(path, PC_MAX(with_previous, with_next));
        with_previous = with_next + (with_next == path.len); /* the next one ends in all of this */
    }
    free(files.items);
    return ok || pc_fail_nomem(err);
}

void pc_labels_free(pc_labels *labels) {
    free(labels->kept);
    *labels = (pc_labels){0};
}

/* The shortest end of the frame's file name that no other file has; empty for a built-in. */
static pc_bytes short_path(const pc_labels *labels, uint32_t frame) {
    pc_bytes path = pc_frame_file(labels->dictionary, frame);
    size_t kept =
        pc_bytes_is(path, "~") ? 0 : labels->kept[labels->dictionary->frames.items[frame].file];
    return pc_bytes_slice(path, path.len - kept, path.len);
}

void pc_label_name(pc_buffer *out, const pc_dictionary *dictionary, uint32_t frame) {
    pc_builtin_spell(out, pc_frame_name(dictionary, frame));
}

void pc_label_place(pc_buffer *out, const pc_labels *labels, uint32_t frame) {
    int64_t line = labels->dictionary->frames.items[frame].line;
    pc_buffer_add_bytes(out, short_path(labels, frame));
    if (line)
        pc_buffer_printf(out, ":%" PRId64, line);
}

void pc_label_frame(pc_buffer *out, const pc_labels *labels, uint32_t frame) {
    pc_label_name(out, labels->dictionary, frame);
    if (!short_path(labels, frame).len && !labels->dictionary->frames.items[frame].line)
        return;
    pc_buffer_add_text(out, " (");
    pc_label_place(out, labels, frame);
    pc_buffer_add_byte(out, ')');
}

void pc_label_briefly(pc_buffer *out, const pc_labels *labels, uint32_t frame) {
    enum { LONG_NAME = 200 };
    pc_bytes name = pc_frame_name(labels->dictionary, frame);
    const uint8_t *arguments = name.len > LONG_NAME ? pc_bytes_find(name, "<") : NULL;
    if (!arguments || arguments == name.data) {
        pc_label_frame(out, labels, frame);
        return;
    }
    pc_buffer_add(out, name.data, (size_t)(arguments - name.data));
    pc_buffer_add_text(out, "<...>");
}

void pc_label_cells(pc_table *table, const pc_labels *labels, uint32_t frame, pc_tint tint) {
    pc_label_name(&table->scratch, labels->dictionary, frame);
    pc_table_add_scratch(table, tint);
    pc_label_place(&table->scratch, labels, frame);
    pc_table_add_scratch(table, PC_DIM);
}
