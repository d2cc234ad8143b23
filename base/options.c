#include "base/options.h"

#include "base/regex.h"
#include "base/vector.h"

#include <stdlib.h>

void pc_options_add_row(pc_option_set *set, const char *title, const pc_option *row, void *target) {
    if (row->scope == PC_REQUEST_ONLY && !set->is_request)
        return;
    if (set->len == PC_COUNT(set->items))
        abort(); /* the tables are fixed, so any run of the command shows this */
    if (!title && set->len)
        title = set->items[set->len - 1].title;
    set->items[set->len++] = (pc_bound_option){row, (char *)target + row->field, title};
}

void pc_options_add(pc_option_set *set, const char *title, const pc_option *table, void *target) {
    for (const pc_option *row = table; row && row->name; row++)
        pc_options_add_row(set, title, row, target);
}

const pc_bound_option *pc_options_find(const pc_option_set *set, pc_bytes name, char letter) {
    for (size_t i = set->len; i-- > 0;) {
        const pc_option *option = set->items[i].option;
        if (letter ? option->letter == letter : pc_bytes_is(name, option->name))
            return &set->items[i];
    }
    return NULL;
}

static bool take_value(const pc_bound_option *found, const char *value, pc_error *err) {
    if (!found)
        return pc_fail(err, PC_ERR_USAGE, "there is no such option here");
    const pc_option *option = found->option;
    if (option->scope == PC_COMMAND_ONLY)
        return pc_fail(err, PC_ERR_USAGE, "only the command line takes it");
    if (option->scope == PC_READING_ONLY)
        return pc_fail(err, PC_ERR_USAGE, "it applies only while dumps are read");
    if (option->value)
        return option->parse(value, found->field, err);
    unsigned choice = 0;
    if (*value && !pc_parse_choice(value, "true false 1 0", &choice, err))
        return false;
    return choice % 2 || option->parse(NULL, found->field, err);
}

bool pc_options_take_parameter(const pc_option_set *set, const char *name, const char *value,
                               pc_error *err) {
    if (take_value(pc_options_find(set, pc_bytes_of(name), 0), value ? value : "", err))
        return true;
    if (err->code != PC_ERR_NOMEM)
        err->code = PC_ERR_USAGE;
    return pc_fail_in(err, "%s", name);
}

bool pc_parse_flag(const char *value, void *field, pc_error *err) {
    (void)value;
    (void)err;
    *(bool *)field = true;
    return true;
}

bool pc_parse_text(const char *value, void *field, pc_error *err) {
    (void)err;
    *(const char **)field = value;
    return true;
}

/* It is compiled once here, so that a mistake shows before any file is read. */
bool pc_parse_regex(const char *value, void *field, pc_error *err) {
    pc_regex *regex = pc_regex_create(value, err);
    if (!regex)
        return false;
    pc_regex_destroy(regex);
    return pc_parse_text(value, field, err);
}

bool pc_parse_count(const char *value, void *field, pc_error *err) {
    char *end;
    unsigned long long count = strtoull(value, &end, 10);
    *(uint32_t *)field = (uint32_t)count;
    return (pc_is_digit(*value) && !*end && count >= 1 && count <= INT32_MAX) ||
           pc_fail(err, PC_ERR_USAGE, "'%s' is not a whole number of 1 or more", value);
}

bool pc_parse_number(const char *value, void *field, pc_error *err) {
    char *end;
    *(double *)field = strtod(value, &end);
    return (end != value && !*end) || pc_fail(err, PC_ERR_USAGE, "'%s' is not a number", value);
}

bool pc_parse_seconds(const char *value, void *field, pc_error *err) {
    static const double longest = 1e9;
    char *end;
    double seconds = strtod(value, &end);
    if (end == value || (*end && strcmp(end, "s") != 0) || !(seconds >= 0 && seconds <= longest))
        return pc_fail(err, PC_ERR_USAGE, "'%s' is not a number of seconds", value);
    *(double *)field = seconds;
    return true;
}

bool pc_parse_choice(const char *value, const char *choices, unsigned *index, pc_error *err) {
    *index = 0;
    for (pc_bytes rest = pc_bytes_of(choices); rest.len; ++*index)
        if (pc_bytes_is(pc_bytes_split(&rest, ' '), value))
            return true;
    return pc_fail(err, PC_ERR_USAGE, "'%s' is not one of: %s", value, choices);
}
