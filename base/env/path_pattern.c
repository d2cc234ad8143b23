#include "base/env/path_pattern.h"

#include "base/env/launcher.h"
#include "base/hash_index.h"
#include "base/rankset.h"

#include <ctype.h>
#include <fnmatch.h>
#include <inttypes.h>
#include <stdio.h>

enum { WIDTH_MAX = 32, CLASS_MAX = 256 };

typedef struct {
    enum { LITERAL, STAR, ANY, CLASS, RANK, HOST, JOB } kind;
    size_t len; /* in the pattern */
    uint8_t byte;
    int width;
} token;

static token percent_token(pc_bytes text) {
    size_t at = 1;
    int width = 0;
    for (; at < text.len && pc_is_digit(text.data[at]) && width <= WIDTH_MAX; at++)
        width = width * 10 + (text.data[at] - '0');
    uint8_t letter = at < text.len ? text.data[at] : 0;
    if (letter == 'd' && width <= WIDTH_MAX)
        return (token){.kind = RANK, .len = at + 1, .width = width};
    if (at == 1 && (letter == 'h' || letter == 'j'))
        return (token){.kind = letter == 'h' ? HOST : JOB, .len = 2};
    return (token){.kind = LITERAL, .len = at == 1 && letter == '%' ? 2 : 1, .byte = '%'};
}

static token class_token(pc_bytes text) {
    size_t at = 1 + (size_t)(pc_bytes_starts(text, "[!") || pc_bytes_starts(text, "[^"));
    for (at++; at < PC_MIN(text.len, CLASS_MAX - 1); at++)
        if (text.data[at] == ']' &&
            !(text.data[at - 1] == ':' && at + 1 < text.len && text.data[at + 1] == ']'))
            return (token){.kind = CLASS, .len = at + 1};
    return (token){.kind = LITERAL, .len = 1, .byte = '['};
}

static token first_token(pc_bytes text) {
    size_t stars = 0;
    while (stars < text.len && text.data[stars] == '*')
        stars++;
    if (stars)
        return (token){.kind = STAR, .len = stars};
    if (text.data[0] == '%')
        return percent_token(text);
    if (text.data[0] == '[')
        return class_token(text);
    if (text.data[0] == '\\' && text.len > 1)
        return (token){.kind = LITERAL, .len = 2, .byte = text.data[1]};
    return (token){.kind = text.data[0] == '?' ? ANY : LITERAL, .len = 1, .byte = text.data[0]};
}

static pc_bytes after(pc_bytes text, size_t len) {
    return pc_bytes_slice(text, len, text.len);
}

bool pc_pattern_is_pattern(pc_bytes text) {
    for (token t; text.len; text = after(text, t.len)) {
        t = first_token(text);
        if (t.kind != LITERAL || t.len > 1)
            return true;
    }
    return false;
}

bool pc_pattern_has_rank(pc_bytes text) {
    while (text.len && (text.data[0] != '%' || percent_token(text).kind != RANK))
        text = after(text, text.data[0] == '%' ? percent_token(text).len : 1);
    return text.len > 0;
}

/* How many bytes of the non-empty `name` a token of fixed length takes, or 0. */
static size_t match_one(token t, pc_bytes pattern, pc_bytes name) {
    if (t.kind == LITERAL)
        return name.data[0] == t.byte;
    if (t.kind == CLASS) {
        char set[CLASS_MAX];
        snprintf(set, sizeof set, "%.*s", (int)t.len, (const char *)pattern.data);
        return fnmatch(set, (char[]){(char)name.data[0], 0}, 0) == 0;
    }
    size_t len = 1;
    while (len < name.len && (name.data[len] & 0xC0) == 0x80) /* the rest of a UTF-8 character */
        len++;
    return len;
}

static bool capture_rank(pc_bytes digits, int width, pc_captures *captures) {
    if (digits.len < (size_t)width ||
        (width && digits.len > (size_t)width && digits.data[0] == '0'))
        return false;
    uint64_t rank = 0;
    for (size_t i = 0; i < digits.len && rank <= PC_RANK_MAX; i++)
        rank = rank * 10 + (uint8_t)(digits.data[i] - '0');
    if (rank > PC_RANK_MAX) /* a time stamp, say: the file matches, but this is no rank */
        return true;
    bool agrees = captures->rank == PC_NONE || captures->rank == rank;
    captures->rank = (uint32_t)rank;
    return agrees;
}

static bool capture(token t, pc_bytes text, pc_captures *captures) {
    if (t.kind == STAR)
        return true;
    if (t.kind == RANK)
        return capture_rank(text, t.width, captures);
    pc_bytes *field = t.kind == HOST ? &captures->host : &captures->job;
    bool agrees = !field->len || pc_bytes_equal(*field, text);
    *field = text;
    return agrees;
}

static bool may_hold(token t, uint8_t byte) {
    if (t.kind == RANK)
        return pc_is_digit(byte);
    return t.kind == STAR || isalnum(byte) || byte >= 0x80 || strchr("._-+[]", byte);
}

/* A wildcard beside %d leaves it the whole number. */
static bool splits_rank(token t, pc_bytes rest, pc_bytes name, size_t len) {
    if (!len || len == name.len || !rest.len || !pc_is_digit(name.data[len - 1]) ||
        !pc_is_digit(name.data[len]))
        return false;
    token next = first_token(rest);
    return (t.kind == RANK && next.kind != LITERAL && next.kind != RANK) ||
           (t.kind != RANK && next.kind == RANK);
}

/* All that decides whether the rest of a pattern matches the rest of a name. */
typedef struct {
    uint64_t pattern_left, name_left, rank;
    uint64_t host, host_len, job, job_len;
} attempt;

/* Without a record of its attempts, a search takes time exponential in the number of wildcards. */
typedef struct {
    size_t count;
    PC_KEYS(attempt) made;
} attempts;

/* An attempt that was made before has failed, or the search would be over. */
static bool is_repeated(attempts *all, pc_bytes pattern, pc_bytes name, pc_captures known) {
    enum { UNRECORDED = 64 }; /* so that most searches allocate nothing */
    if (++all->count <= UNRECORDED)
        return false;
    pc_bytes host = pc_bytes_find(pattern, "%h") ? known.host : (pc_bytes){0};
    pc_bytes job = pc_bytes_find(pattern, "%j") ? known.job : (pc_bytes){0};
    attempt key = {pattern.len,
                   name.len,
                   pc_bytes_find(pattern, "d") ? known.rank : 0,
                   (uintptr_t)host.data,
                   host.len,
                   (uintptr_t)job.data,
                   job.len};
    size_t before = all->made.len;
    return PC_INTERN(all->made, &key) < before;
}

/* NOLINTNEXTLINE(misc-no-recursion): one level for each wildcard of one file name */
static bool match(pc_bytes pattern, pc_bytes name, pc_captures *captures, attempts *all) {
    token t = {0};
    for (; pattern.len; pattern = after(pattern, t.len)) {
        t = first_token(pattern);
        if (t.kind != LITERAL && t.kind != ANY && t.kind != CLASS)
            break;
        size_t taken = name.len ? match_one(t, pattern, name) : 0;
        if (!taken)
            return false;
        name = after(name, taken);
    }
    if (!pattern.len)
        return !name.len;
    if (is_repeated(all, pattern, name, *captures))
        return false;
    pc_bytes rest = after(pattern, t.len);
    for (size_t len = t.kind != STAR; len <= name.len && (!len || may_hold(t, name.data[len - 1]));
         len++) {
        pc_captures tried = *captures;
        if (!splits_rank(t, rest, name, len) && capture(t, pc_bytes_slice(name, 0, len), &tried) &&
            match(rest, after(name, len), &tried, all)) {
            *captures = tried;
            return true;
        }
    }
    return false;
}

bool pc_pattern_match(pc_bytes pattern, pc_bytes name, pc_captures *captures) {
    attempts all = {0};
    bool matches = (!pc_bytes_starts(name, ".") || pc_bytes_starts(pattern, ".")) &&
                   match(pattern, name, captures, &all);
    PC_KEYS_FREE(all.made);
    return matches;
}

bool pc_pattern_fill(const char *pattern, uint32_t rank, pc_buffer *out, pc_error *err) {
    return pc_pattern_fill_for(pattern, rank, pc_scheduler_job(), out, err);
}

bool pc_pattern_fill_for(const char *pattern, uint32_t rank, const char *job, pc_buffer *out,
                         pc_error *err) {
    char host[PC_HOST_NAME_SIZE];
    token t;
    for (pc_bytes rest = pc_bytes_of(pattern); rest.len; rest = after(rest, t.len)) {
        t = rest.data[0] == '%' ? percent_token(rest) : (token){.len = 1, .byte = rest.data[0]};
        if (t.kind == JOB && !job)
            return pc_fail(err, PC_ERR_USAGE,
                           "%s: %%j stands for the current job's id, but no scheduler has set one",
                           pattern);
        if (t.kind == RANK)
            pc_buffer_printf(out, "%0*" PRIu32, t.width, rank);
        else if (t.kind == LITERAL)
            pc_buffer_add_byte(out, t.byte);
        else
            pc_buffer_add_text(out, t.kind == HOST ? pc_host_name(host) : job);
    }
    pc_buffer_text(out);
    return pc_buffer_finish(out, err);
}
