#include "analysis/functions/sort_spec.h"

#include <stdlib.h>

static const struct {
    const char *word;
    pc_sort_key key;
    bool abbreviates;
} words[] = {
    {"time", PC_BY_SELF, true},
    {"tottime", PC_BY_SELF, true},
    {"cumulative", PC_BY_CUMULATIVE, true},
    {"cumtime", PC_BY_CUMULATIVE, true},
    {"calls", PC_BY_CALLS, true},
    {"ncalls", PC_BY_CALLS, true},
    {"pcalls", PC_BY_PRIMITIVE_CALLS, true},
    {"filename", PC_BY_FILE, true},
    {"module", PC_BY_FILE, true},
    {"line", PC_BY_LINE, true},
    {"name", PC_BY_NAME, true},
    {"stdname", PC_BY_STANDARD_NAME, true},
    {"nfl", PC_BY_NAME_FILE_LINE, true},
    {"self", PC_BY_SELF, false}, /* pstats takes "s" for "stdname" */
    {"-1", PC_BY_STANDARD_NAME, false},
    {"0", PC_BY_CALLS, false},
    {"1", PC_BY_SELF, false},
    {"2", PC_BY_CUMULATIVE, false},
};

static bool find_key(pc_bytes text, pc_sort_key *key, pc_error *err) {
    bool found = false;
    bool ambiguous = false;
    for (size_t i = 0; text.len && i < PC_COUNT(words); i++) {
        pc_bytes word = pc_bytes_of(words[i].word);
        if (words[i].abbreviates)
            word.len = PC_MIN(word.len, text.len);
        if (!pc_bytes_equal(word, text))
            continue;
        ambiguous |= found && *key != words[i].key;
        found = true;
        *key = words[i].key;
    }
    return (found && !ambiguous) ||
           pc_fail(err, PC_ERR_USAGE,
                   "'%.*s' is %s; the keys are self (time, tottime), cumulative (cumtime), calls "
                   "(ncalls), pcalls, filename (module), line, name, stdname and nfl",
                   PC_BYTES_ARGS(text), ambiguous ? "ambiguous" : "no sort key");
}

bool pc_parse_sort(const char *value, void *field, pc_error *err) {
    pc_selection *selection = field;
    pc_bytes rest = pc_bytes_of(value);
    do {
        if (selection->key_count == PC_SELECTION_MAX)
            return pc_fail(err, PC_ERR_USAGE, "at most %d sort keys", PC_SELECTION_MAX);
        if (!find_key(pc_bytes_split(&rest, ','), &selection->keys[selection->key_count], err))
            return false;
        selection->key_count++;
    } while (rest.len);
    return true;
}

bool pc_selection_add(pc_selection *selection, pc_restriction restriction, pc_error *err) {
    if (selection->restriction_count == PC_SELECTION_MAX)
        return pc_fail(err, PC_ERR_USAGE, "at most %d restrictions", PC_SELECTION_MAX);
    selection->restrictions[selection->restriction_count++] = restriction;
    return true;
}

bool pc_parse_restriction(const char *value, void *field, pc_error *err) {
    char *end;
    pc_restriction restriction = {PC_MATCHING, strtod(value, &end), value};
    if (end != value && !*end && !value[strspn(value, "0123456789.e-")])
        restriction.kind = strpbrk(value, ".e") ? PC_FIRST_FRACTION : PC_FIRST_COUNT;
    if (restriction.kind == PC_FIRST_FRACTION && (restriction.amount < 0 || restriction.amount > 1))
        return pc_fail(err, PC_ERR_USAGE, "the fraction %s is not between 0.0 and 1.0", value);
    if (restriction.kind == PC_MATCHING && !pc_parse_regex(value, &restriction.pattern, err))
        return false;
    return pc_selection_add(field, restriction, err);
}

bool pc_selection_is_cut(const pc_selection *selection) {
    for (size_t i = 0; i < selection->restriction_count; i++)
        if (selection->restrictions[i].kind != PC_MATCHING)
            return true;
    return false;
}
