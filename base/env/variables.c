#include "base/env/variables.h"

#include <stdlib.h>

const char *pc_setting(const char *variable) {
    const char *value = getenv(variable);
    return value && *value ? value : NULL;
}

pc_bytes pc_environment_value(pc_bytes environment, const char *variable) {
    while (variable && environment.len) {
        pc_bytes value = pc_bytes_split(&environment, 0);
        if (pc_bytes_is(pc_bytes_split(&value, '='), variable))
            return value;
    }
    return pc_bytes_of("");
}

static long parse_number(pc_bytes digits) {
    int64_t number = 0;
    for (size_t i = 0; i < digits.len; i++) {
        number = 10 * number + digits.data[i] - '0';
        if (!pc_is_digit(digits.data[i]) || number > INT32_MAX)
            return -1;
    }
    return digits.len ? (long)number : -1;
}

long pc_setting_number(const char *variable) {
    const char *text = variable ? getenv(variable) : NULL;
    return text ? parse_number(pc_bytes_of(text)) : -1;
}

long pc_environment_number(pc_bytes environment, const char *variable) {
    return parse_number(pc_environment_value(environment, variable));
}
