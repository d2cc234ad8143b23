#include "cli/arguments.h"

#include "base/text.h"
#include "cli/commands.h"

#include <unistd.h>

static bool fail_unknown(const pc_option_set *options, const char *arg, size_t len, pc_error *err) {
    if (len == 2 && arg[1] == 'o')
        return pc_fail(err, PC_ERR_USAGE,
                       "unknown option -o; redirect this command's output with >, or merge to "
                       "NAME.html to get the page");
    char name[32];
    pc_label_set(name, sizeof name, (pc_bytes){(const uint8_t *)arg, len});
    for (size_t i = 0; i < options->len; i++) {
        const char *known = options->items[i].option->name;
        if (pc_is_within_one_typo(name + strspn(name, "-"), known))
            return pc_fail(err, PC_ERR_USAGE, "unknown option %s; did you mean --%s?", name, known);
    }
    return pc_fail(err, PC_ERR_USAGE, "unknown option %.*s", (int)len, arg);
}

/* Takes the option's value off `*rest`, unless it is part of `arg`. */
static bool take_option(pc_invocation *call, const char *arg, char ***rest, pc_error *err) {
    bool is_long = arg[1] == '-';
    size_t len = is_long ? strcspn(arg, "=") : 2;
    const char *value = arg[len] ? arg + len + is_long : NULL;
    const pc_bound_option *bound = pc_options_find(
        &call->options, (pc_bytes){(const uint8_t *)arg + 2, len - 2}, is_long ? '\0' : arg[1]);
    if (!bound || (!is_long && value && !bound->option->value))
        return fail_unknown(&call->options, arg, is_long ? len : strlen(arg), err);
    const pc_option *option = bound->option;
    if (value && !option->value)
        return pc_fail(err, PC_ERR_USAGE, "--%s takes no value", option->name);
    if (!value && option->value) {
        if (!**rest)
            return pc_fail(err, PC_ERR_USAGE, "--%s needs a value: %s", option->name,
                           option->value);
        value = *(*rest)++;
    }
    if (!option->parse(value, bound->field, err)) {
        if (err->code != PC_ERR_NOMEM)
            err->code = PC_ERR_USAGE;
        return pc_fail_in(err, "--%s", option->name);
    }
    return PC_PUSH(call->given, (pc_given_option){bound, value}) || pc_fail_nomem(err);
}

static bool take_operand(pc_invocation *call, const char *word, pc_error *err) {
    if (!pc_parse_texts(word, &call->job.inputs, err))
        return false;
    if (call->job.inputs.len == 1 && call->command.take_subject)
        return call->command.take_subject(call, word, err);
    return true;
}

/* It goes on after a mistake, since --no-mpi decides who reports that. */
static void take_arguments(pc_invocation *call, char **args) {
    bool options_ended = false;
    while (*args) {
        const char *arg = *args++;
        bool is_operand = options_ended || arg[0] != '-' || !arg[1];
        if (is_operand && call->command.starts_program) {
            call->program = args - 1;
            return;
        }
        pc_error err;
        bool ok = true;
        if (is_operand)
            ok = take_operand(call, arg, &err);
        else if (strcmp(arg, "--") == 0)
            options_ended = true;
        else if (strcmp(arg, "--help") == 0 || strcmp(arg, "-h") == 0)
            call->wants_help = true;
        else if (strcmp(arg, "--version") == 0)
            call->wants_version = true;
        else
            ok = take_option(call, arg, &args, &err);
        if (!ok && !call->mistake.code && !call->wants_help)
            call->mistake = err;
    }
}

void pc_arguments_parse(char **args, pc_invocation *call) {
    bool wants_help = *args && strcmp(*args, "help") == 0 && access(*args, F_OK) != 0;
    args += wants_help;
    pc_command command;
    if (*args && pc_command_named(*args, &command))
        args++;
    else
        pc_command_at(0, &command);
    pc_error err;
    if (!pc_invocation_init(call, &command, &err)) {
        call->mistake = err;
        return;
    }
    call->wants_help = wants_help;
    take_arguments(call, args);
}
