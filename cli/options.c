/* Not getopt_long, which takes abbreviations that a later option would make ambiguous. */
#include "cli/options.h"

#include "base/text.h"
#include "cli/suggest.h"

enum { HELP_COLUMN = 28 };

bool pc_parse_flag(const char *value, void *field, pc_error *err) {
    (void)value;
    (void)err;
    *(bool *)field = true;
    return true;
}

bool pc_parse_nothing(const char *value, void *field, pc_error *err) {
    (void)value;
    (void)field;
    (void)err;
    return true;
}

bool pc_parse_text(const char *value, void *field, pc_error *err) {
    (void)err;
    *(const char **)field = value;
    return true;
}

bool pc_parse_texts(const char *value, void *field, pc_error *err) {
    return PC_PUSH(*(pc_texts *)field, value) || pc_fail_nomem(err);
}

bool pc_parse_count(const char *value, void *field, pc_error *err) {
    char *end;
    unsigned long long count = strtoull(value, &end, 10);
    *(uint32_t *)field = (uint32_t)count;
    return (pc_is_digit(*value) && !*end && count >= 1 && count <= INT32_MAX) ||
           pc_fail(err, PC_ERR_USAGE, "'%s' is not a whole number of 1 or more", value);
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

typedef struct {
    char **args;
    const pc_option_group *groups;
    size_t count;
} parser;

/* The option with a long `name`, or else with `letter`. */
static const pc_option *find(const parser *p, pc_bytes name, char letter, void **field) {
    for (size_t i = 0; i < p->count; i++) {
        for (const pc_option *option = p->groups[i].options; option->name; option++) {
            if (letter ? option->letter != letter : !pc_bytes_is(name, option->name))
                continue;
            *field = (char *)p->groups[i].target + option->field;
            return option;
        }
    }
    return NULL;
}

static bool fail_unknown(const parser *p, const char *arg, size_t len, pc_error *err) {
    char name[32];
    pc_label_set(name, sizeof name, (pc_bytes){(const uint8_t *)arg, len});
    for (size_t i = 0; i < p->count; i++)
        for (const pc_option *option = p->groups[i].options; option->name; option++)
            if (pc_is_one_slip_at_most(name + strspn(name, "-"), option->name))
                return pc_fail(err, PC_ERR_USAGE, "unknown option %s; did you mean --%s?", name,
                               option->name);
    return pc_fail(err, PC_ERR_USAGE, "unknown option %.*s", (int)len, arg);
}

static bool take_option(parser *p, const char *arg, pc_error *err) {
    bool is_long = arg[1] == '-';
    size_t len = is_long ? strcspn(arg, "=") : 2;
    const char *value = arg[len] ? arg + len + is_long : NULL;
    void *field;
    const pc_option *option =
        find(p, (pc_bytes){(const uint8_t *)arg + 2, len - 2}, is_long ? '\0' : arg[1], &field);
    if (!option || (!is_long && value && !option->value))
        return fail_unknown(p, arg, is_long ? len : strlen(arg), err);
    if (value && !option->value)
        return pc_fail(err, PC_ERR_USAGE, "--%s takes no value", option->name);
    if (!value && option->value && !(value = *p->args++))
        return pc_fail(err, PC_ERR_USAGE, "--%s needs a value: %s", option->name, option->value);
    if (option->parse(value, field, err))
        return true;
    if (err->code != PC_ERR_NOMEM)
        err->code = PC_ERR_USAGE;
    return pc_fail_in(err, "--%s", option->name);
}

bool pc_options_parse(char **args, const pc_option_group *groups, size_t count, pc_texts *words,
                      bool *wants_help, pc_error *err) {
    parser p = {args, groups, count};
    bool options_ended = false;
    for (const char *arg; !*wants_help && (arg = *p.args++);) {
        if (options_ended || arg[0] != '-' || !arg[1]) {
            if (!PC_PUSH(*words, arg))
                return pc_fail_nomem(err);
        } else if (strcmp(arg, "--") == 0) {
            options_ended = true;
        } else if (strcmp(arg, "--help") == 0 || strcmp(arg, "-h") == 0) {
            *wants_help = true;
        } else if (!take_option(&p, arg, err)) {
            return false;
        }
    }
    return true;
}

static void describe(const pc_option *option, pc_buffer *out) {
    size_t start = out->len;
    if (option->letter)
        pc_buffer_printf(out, "  -%c, ", option->letter);
    pc_buffer_printf(out, "%s--%s %s", option->letter ? "" : "      ", option->name,
                     option->value ? option->value : "");
    int used = (int)(out->len - start);
    if (used >= HELP_COLUMN) {
        pc_buffer_add_byte(out, '\n');
        used = 0;
    }
    for (pc_bytes rest = pc_bytes_of(option->help); rest.len; used = 0) {
        pc_bytes line = pc_bytes_split(&rest, '\n');
        pc_buffer_printf(out, "%*s%.*s\n", HELP_COLUMN - used, "", PC_BYTES_ARGS(line));
    }
}

void pc_options_describe(const pc_option_group *groups, size_t count, pc_buffer *out) {
    for (size_t i = 0; i < count; i++) {
        if (groups[i].title)
            pc_buffer_printf(out, "\n%s:\n", groups[i].title);
        for (const pc_option *option = groups[i].options; option->name; option++)
            describe(option, out);
    }
}
