#include "job/input/file_name.h"

#include "base/atomic_file.h"
#include "base/rankset.h"

#define SUFFIX(text)                                                                               \
    { (const uint8_t *)(text), sizeof(text) - 1 }
static const pc_bytes compressions[] = {SUFFIX(".gz"),  SUFFIX(".zst"), SUFFIX(".lz4"),
                                        SUFFIX(".bz2"), SUFFIX(".xz"),  {0}};
static const pc_bytes backups[] = {SUFFIX("~"),       SUFFIX(".bak"),
                                   SUFFIX(".BAK"),    SUFFIX(".backup"),
                                   SUFFIX(".bk"),     SUFFIX(".bkp"),
                                   SUFFIX(".old"),    SUFFIX(".orig"),
                                   SUFFIX(".copy"),   SUFFIX(".save"),
                                   SUFFIX(".sav"),    SUFFIX(".prev"),
                                   SUFFIX(".tmp"),    SUFFIX("_bak"),
                                   SUFFIX("-bak"),    SUFFIX("_old"),
                                   SUFFIX("-old"),    SUFFIX("_copy"),
                                   SUFFIX("-copy"),   SUFFIX("_backup"),
                                   SUFFIX("-backup"), {0}};

/* The length of the one of `suffixes` that ends `name`, or 0. Sorting asks this at each comparison,
 * so the last byte is looked at first. */
static size_t suffix_length(pc_bytes name, const pc_bytes *suffixes) {
    for (const pc_bytes *suffix = suffixes; suffix->len; suffix++)
        if (name.len > suffix->len && name.data[name.len - 1] == suffix->data[suffix->len - 1] &&
            pc_bytes_equal(pc_bytes_slice(name, name.len - suffix->len, name.len), *suffix))
            return suffix->len;
    return 0;
}

/* The ".~2~" of `cp --backup=numbered`. */
static size_t numbered_backup_length(pc_bytes name) {
    if (!pc_bytes_ends(name, "~"))
        return 0;
    pc_bytes rest = {name.data, name.len - 1};
    while (rest.len && pc_is_digit(rest.data[rest.len - 1]))
        rest.len--;
    return rest.len > 2 && pc_bytes_ends(rest, ".~") ? name.len - rest.len + 2 : 0;
}

pc_bytes pc_name_stem(const char *path) {
    pc_bytes name = pc_bytes_of(pc_path_base(path));
    while (name.len && !pc_is_digit(name.data[name.len - 1])) {
        size_t len = numbered_backup_length(name);
        len = len ? len : suffix_length(name, compressions) + suffix_length(name, backups);
        if (!len)
            break;
        name.len -= len;
    }
    return name;
}

bool pc_name_is_compressed(const char *path) {
    return suffix_length(pc_bytes_of(pc_path_base(path)), compressions);
}

/* Takes a byte, or a whole number as '0'. */
static int take_symbol(pc_bytes name, size_t *at) {
    if (*at == name.len)
        return 0;
    if (!pc_is_digit(name.data[*at]))
        return name.data[(*at)++];
    while (*at < name.len && pc_is_digit(name.data[*at]))
        ++*at;
    return '0';
}

int pc_name_compare_without_numbers(pc_bytes left, pc_bytes right) {
    for (size_t i = 0, j = 0;;) {
        int x = take_symbol(left, &i);
        int y = take_symbol(right, &j);
        if (x != y || !x)
            return x - y;
    }
}

int pc_name_compare_series(const char *a, const char *b) {
    return pc_name_compare_without_numbers(pc_name_stem(a), pc_name_stem(b));
}

void pc_name_pattern_add(pc_name_pattern *pattern, pc_bytes stem) {
    if (!pattern->first.data)
        *pattern = (pc_name_pattern){stem, stem.len, stem.len};
    const uint8_t *first = pattern->first.data;
    const uint8_t *first_end = first + pattern->first.len;
    size_t prefix = 0;
    size_t suffix = 0;
    while (prefix < PC_MIN(pattern->prefix, stem.len) && stem.data[prefix] == first[prefix])
        prefix++;
    while (suffix < PC_MIN(pattern->suffix, stem.len) &&
           stem.data[stem.len - 1 - suffix] == *(first_end - 1 - suffix))
        suffix++;
    if (pc_bytes_equal(stem, pattern->first))
        return;
    while (prefix && pc_is_digit(first[prefix - 1]))
        prefix--;
    while (suffix && pc_is_digit(*(first_end - suffix)))
        suffix--;
    pattern->prefix = prefix;
    pattern->suffix = suffix;
}

/* The days of one month are small numbers too. */
static bool ends_in_year_and_month(pc_bytes text) {
    static const char shape[] = "20##-##-";
    size_t len = strlen(shape);
    for (size_t i = 0; i < len && len <= text.len; i++) {
        uint8_t byte = text.data[text.len - len + i];
        if (shape[i] == '#' ? !pc_is_digit(byte) : byte != (uint8_t)shape[i])
            return false;
    }
    return len <= text.len;
}

uint32_t pc_name_pattern_number(const pc_name_pattern *pattern, pc_bytes stem) {
    if (pattern->prefix + pattern->suffix >= stem.len)
        return PC_NONE;
    pc_bytes before = pc_bytes_slice(stem, 0, pattern->prefix);
    if (ends_in_year_and_month(before))
        return PC_NONE;
    uint64_t number = 0;
    for (size_t i = pattern->prefix; i < stem.len - pattern->suffix; i++) {
        number = number * 10 + (stem.data[i] - '0');
        if (!pc_is_digit(stem.data[i]) || number > PC_RANK_MAX)
            return PC_NONE;
    }
    return (uint32_t)number;
}

bool pc_name_pattern_fits(const pc_name_pattern *pattern, pc_bytes stem) {
    return pattern->prefix && pattern->prefix <= stem.len &&
           memcmp(stem.data, pattern->first.data, pattern->prefix) == 0;
}
