#include "base/env/origin.h"

#include "base/rankset.h"
#include "base/text.h"

#include <inttypes.h>
#include <stdlib.h>

void pc_origin_state_rank(pc_origin *origin, int64_t rank, int64_t size, pc_bytes host) {
    if (origin->is_known || rank < 0 || rank > PC_RANK_MAX || size == 1)
        return;
    *origin = (pc_origin){.is_stated = true, .rank = (uint32_t)rank};
    if (size > rank && size <= PC_RANK_MAX)
        origin->size = (uint32_t)size;
    if (host.len && host.len < sizeof origin->host)
        memcpy(origin->host, host.data, host.len);
}

bool pc_origin_equal(const pc_origin *a, const pc_origin *b) {
    return a->is_known == b->is_known && a->is_final == b->is_final && a->is_child == b->is_child &&
           a->rank == b->rank && a->size == b->size && a->pid == b->pid &&
           a->start_ms == b->start_ms && a->elapsed_ms == b->elapsed_ms &&
           strcmp(a->job, b->job) == 0 && strcmp(a->array, b->array) == 0 &&
           strcmp(a->host, b->host) == 0;
}

void pc_origin_format(const pc_origin *origin, pc_buffer *out) {
    pc_buffer_add_text(out, PC_ORIGIN_START "1 job=");
    pc_text_add_percent_encoded(out, origin->job);
    pc_buffer_printf(out, " size=%" PRIu32 " rank=%" PRIu32 " host=", origin->size, origin->rank);
    pc_text_add_percent_encoded(out, origin->host);
    /* Not with %f, which follows the locale of the program that a writer runs in. */
    pc_buffer_printf(out,
                     " pid=%" PRIu32 " start=%" PRId64 ".%03d seconds=%" PRId64 ".%03d final=%d",
                     origin->pid, origin->start_ms / 1000, (int)(origin->start_ms % 1000),
                     origin->elapsed_ms / 1000, (int)(origin->elapsed_ms % 1000), origin->is_final);
    pc_buffer_add_text(out, origin->is_child ? " child=1" : "");
    pc_buffer_add_text(out, *origin->array ? " array=" : "");
    pc_text_add_percent_encoded(out, origin->array);
}

bool pc_origin_parse_number(pc_bytes digits, int64_t most, int64_t *number) {
    *number = 0;
    for (size_t i = 0; i < digits.len; i++) {
        int digit = digits.data[i] - '0';
        if (!pc_is_digit(digits.data[i]) || *number > (most - digit) / 10)
            return false;
        *number = *number * 10 + digit;
    }
    return digits.len > 0;
}

static bool parse_count(pc_bytes digits, uint32_t most, uint32_t *count) {
    int64_t number;
    bool ok = pc_origin_parse_number(digits, most, &number);
    *count = (uint32_t)number;
    return ok;
}

static bool parse_flag(pc_bytes digit, bool *flag) {
    *flag = pc_bytes_is(digit, "1");
    return *flag || pc_bytes_is(digit, "0");
}

static bool parse_ms(pc_bytes seconds, int64_t *ms) {
    bool ok =
        pc_origin_parse_number(pc_bytes_split(&seconds, '.'), PC_ORIGIN_MS_MAX / 1000 - 1, ms);
    for (size_t i = 0; i < PC_MAX(seconds.len, 3); i++) {
        int digit = i < seconds.len ? seconds.data[i] : '0';
        ok &= pc_is_digit(digit);
        *ms = i < 3 ? *ms * 10 + (digit - '0') : *ms;
    }
    return ok;
}

static bool parse_text(pc_bytes encoded, char *text, size_t size) {
    size_t len = 0;
    while (encoded.len) {
        int byte = pc_text_take_percent_encoded(&encoded);
        if (byte <= 0 || len + 1 == size)
            return false;
        text[len++] = (char)byte;
    }
    text[len] = 0;
    return true;
}

bool pc_origin_parse_field(pc_origin *origin, pc_bytes key, pc_bytes value) {
    if (pc_bytes_is(key, "job"))
        return parse_text(value, origin->job, sizeof origin->job);
    if (pc_bytes_is(key, "array"))
        return parse_text(value, origin->array, sizeof origin->array);
    if (pc_bytes_is(key, "host"))
        return parse_text(value, origin->host, sizeof origin->host);
    if (pc_bytes_is(key, "rank"))
        return origin->is_known = parse_count(value, PC_RANK_MAX, &origin->rank);
    if (pc_bytes_is(key, "size"))
        return parse_count(value, PC_RANK_MAX, &origin->size);
    if (pc_bytes_is(key, "pid"))
        return parse_count(value, INT32_MAX, &origin->pid);
    if (pc_bytes_is(key, "start"))
        return parse_ms(value, &origin->start_ms);
    if (pc_bytes_is(key, "seconds"))
        return parse_ms(value, &origin->elapsed_ms);
    if (pc_bytes_is(key, "final"))
        return parse_flag(value, &origin->is_final);
    return !pc_bytes_is(key, "child") || parse_flag(value, &origin->is_child);
}

bool pc_origin_parse(pc_origin *origin, pc_bytes line, pc_error *err) {
    pc_origin parsed = {0};
    *origin = parsed;
    if (!pc_bytes_starts(line, PC_ORIGIN_START))
        return pc_fail(err, PC_ERR_MALFORMED, "its origin does not start with " PC_ORIGIN_START);
    while (line.len && strchr(" \t\r\n", line.data[line.len - 1]))
        line.len--;
    while (line.len) {
        pc_bytes value = pc_bytes_split(&line, ' ');
        pc_bytes key = pc_bytes_split(&value, '=');
        if (!pc_origin_parse_field(&parsed, key, value))
            return pc_fail(err, PC_ERR_MALFORMED, "its origin has a bad %.*s", PC_BYTES_ARGS(key));
    }
    if (parsed.is_known)
        *origin = parsed;
    return true;
}

bool pc_job_id_matches(const char *job, const char *wanted) {
    size_t len = strlen(wanted);
    return strcmp(wanted, "all") == 0 ||
           (strncmp(job, wanted, len) == 0 && (!job[len] || job[len] == '.'));
}

pc_bytes pc_name_of_parent(pc_bytes name) {
    pc_bytes rest = name;
    while (rest.len && pc_is_digit(rest.data[rest.len - 1]))
        rest.len--;
    bool is_child = rest.len < name.len && pc_bytes_ends(rest, PC_CHILD_SUFFIX);
    return pc_bytes_slice(rest, 0, is_child ? rest.len - strlen(PC_CHILD_SUFFIX) : 0);
}
