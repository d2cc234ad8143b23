#include "analysis/diff/match_functions.h"

enum { LONGEST_TAIL = 16 }; /* parts of a path */

typedef struct {
    pc_bytes path, tail; /* the tail is what is being compared */
    uint32_t side, string;
} file;

typedef PC_VECTOR(file) file_list;

typedef struct {
    uint32_t file; /* the same for paired files */
    uint32_t side, frame;
    pc_bytes name;
    int64_t line;
} function;

static pc_bytes tail_of(pc_bytes path, size_t parts) {
    parts += parts == 1 && pc_bytes_ends(path, "/__init__.py"); /* which says nothing by itself */
    size_t start = path.len;
    while (start && (path.data[start - 1] != '/' || --parts))
        start--;
    return pc_bytes_slice(path, start, path.len);
}

static int compare_files(const void *left, const void *right) {
    const file *a = left;
    const file *b = right;
    int order = pc_bytes_compare(a->tail, b->tail);
    if (!order)
        order = PC_ORDER(a->side, b->side);
    return order ? order : PC_ORDER(a->string, b->string);
}

/* Numbers the files that are each other's only match in their last `parts` parts, and takes them
 * off the list. */
static void pair_tails(file_list *files, size_t parts, uint32_t **number_of, uint32_t *numbers) {
    for (size_t i = 0; i < files->len; i++)
        files->items[i].tail = tail_of(files->items[i].path, parts);
    PC_SORT(*files, compare_files);
    size_t left = 0;
    for (size_t first = 0, end = 0; first < files->len; first = end) {
        const file *run = &files->items[first];
        while (end < files->len && pc_bytes_equal(files->items[end].tail, run->tail))
            end++;
        if (end == first + 2 && run[0].side != run[1].side) {
            number_of[PC_BEFORE][run[0].string] = number_of[PC_AFTER][run[1].string] = ++*numbers;
        } else {
            memmove(files->items + left, run, (end - first) * sizeof *run);
            left += end - first;
        }
    }
    files->len = left;
}

/* Fills `number_of`, by side and then string. The longest common ends are paired first. */
static bool pair_files(const pc_dictionary *const *dictionaries, uint32_t **number_of) {
    file_list files = {0};
    uint32_t numbers = 0;
    bool ok = true;
    for (uint32_t side = 0; side < PC_SIDES; side++)
        for (uint32_t frame = 0; ok && frame < dictionaries[side]->frames.len; frame++) {
            uint32_t string = dictionaries[side]->frames.items[frame].file;
            if (number_of[side][string])
                continue;
            number_of[side][string] = ++numbers;
            ok = PC_PUSH(files, (file){pc_dictionary_text(dictionaries[side], string), .side = side,
                                       string});
        }
    pair_tails(&files, SIZE_MAX, number_of, &numbers);
    for (size_t parts = LONGEST_TAIL; parts; parts--)
        pair_tails(&files, parts, number_of, &numbers);
    free(files.items);
    return ok;
}

static int compare_names(const function *a, const function *b) {
    return a->file != b->file ? PC_ORDER(a->file, b->file) : pc_bytes_compare(a->name, b->name);
}

static int compare_functions(const void *left, const void *right) {
    const function *a = left;
    const function *b = right;
    int order = compare_names(a, b);
    if (!order)
        order = PC_ORDER(a->side, b->side);
    return order ? order : PC_ORDER(a->line, b->line);
}

static bool has_lines_of(const function *many, size_t count, const function *few, size_t wanted) {
    size_t found = 0;
    for (size_t i = 0; i < count && found < wanted; i++)
        found += many[i].line == few[found].line;
    return found == wanted;
}

/* Functions of one name in one file, such as each class's __init__. Equal numbers pair in their
 * order. Otherwise they pair by line if none moved, and else cannot be told apart. */
static void pair_namesakes(pc_function_match *match, const function *run, size_t len) {
    size_t before = 0;
    while (before < len && run[before].side == PC_BEFORE)
        before++;
    const function *many = 2 * before >= len ? run : run + before;
    const function *few = 2 * before >= len ? run + before : run;
    size_t count = PC_MAX(before, len - before);
    bool in_order = 2 * count == len;
    bool are_apart = in_order || has_lines_of(many, count, few, len - count);
    for (size_t i = 0, next = 0; i < count; i++) {
        uint32_t pair = (uint32_t)match->pairs + (are_apart ? (uint32_t)i : 0);
        match->pair_of[many[i].side][many[i].frame] = pair;
        if (next < len - count && (in_order || !are_apart || few[next].line == many[i].line)) {
            match->pair_of[few[next].side][few[next].frame] = pair;
            next++;
        }
    }
    match->pairs += are_apart ? count : 1;
}

static bool pair_functions(pc_function_match *match, const pc_dictionary *const *dictionaries,
                           uint32_t **number_of) {
    PC_VECTOR(function) all = {0};
    bool ok = true;
    for (uint32_t side = 0; side < PC_SIDES; side++)
        for (uint32_t id = 0; ok && id < dictionaries[side]->frames.len; id++) {
            pc_frame frame = dictionaries[side]->frames.items[id];
            ok = PC_PUSH(all, (function){number_of[side][frame.file], side, id,
                                         pc_frame_name(dictionaries[side], id), frame.line});
        }
    PC_SORT(all, compare_functions);
    for (size_t first = 0, end = 0; first < all.len; first = end) {
        while (end < all.len && compare_names(&all.items[first], &all.items[end]) == 0)
            end++;
        pair_namesakes(match, all.items + first, end - first);
    }
    free(all.items);
    return ok;
}

bool pc_match_functions(pc_function_match *match, const pc_dictionary *before,
                        const pc_dictionary *after) {
    const pc_dictionary *dictionaries[PC_SIDES] = {before, after};
    uint32_t *number_of[PC_SIDES] = {PC_NEW_ARRAY(uint32_t, before->strings.len),
                                     PC_NEW_ARRAY(uint32_t, after->strings.len)};
    *match = (pc_function_match){
        {PC_NEW_ARRAY(uint32_t, before->frames.len), PC_NEW_ARRAY(uint32_t, after->frames.len)}};
    bool ok = number_of[PC_BEFORE] && number_of[PC_AFTER] && match->pair_of[PC_BEFORE] &&
              match->pair_of[PC_AFTER];
    if (ok)
        ok = pair_files(dictionaries, number_of) && pair_functions(match, dictionaries, number_of);
    free(number_of[PC_BEFORE]);
    free(number_of[PC_AFTER]);
    return ok;
}
