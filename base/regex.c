#include "base/regex.h"

#include "base/cancel.h"

#include <stdlib.h>

#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>

struct pc_regex {
    pcre2_code *code;
    pcre2_match_data *match;
    pcre2_match_context *context; /* NULL unless the search can be cancelled */
    uint32_t steps;
    pc_error failure;
    char pattern[];
};

static void explain(pc_error *err, const char *pattern, int code) {
    PCRE2_UCHAR cause[160];
    pcre2_get_error_message(code, cause, sizeof cause);
    if (code == PCRE2_ERROR_HEAP_FAILED || code == PCRE2_ERROR_NOMEMORY)
        pc_error_set_nomem(err);
    else
        pc_error_set(err, PC_ERR_USAGE, "bad regular expression '%.400s': %s", pattern,
                     (const char *)cause);
}

/* PCRE2's own limits hold for each starting point, so they do not bound a search's time. It calls
 * this before each item of the pattern. */
static int check_cancelled(pcre2_callout_block *block, void *opaque) {
    enum { STEPS_BETWEEN_CHECKS = 1024 };
    (void)block;
    pc_regex *regex = opaque;
    if (++regex->steps % STEPS_BETWEEN_CHECKS || pc_may_continue(&regex->failure))
        return 0;
    return PCRE2_ERROR_CALLOUT;
}

static bool is_utf8_error(int code) {
    return code <= PCRE2_ERROR_UTF8_ERR1 && code >= PCRE2_ERROR_UTF8_ERR21;
}

static pcre2_code *compile(const char *pattern, uint32_t flags, pc_error *err) {
    int code;
    PCRE2_SIZE offset;
    PCRE2_SPTR text = (PCRE2_SPTR)pattern;
    pcre2_code *compiled =
        pcre2_compile(text, PCRE2_ZERO_TERMINATED, flags | PCRE2_UTF, &code, &offset, NULL);
    /* A pattern that is not UTF-8 itself is meant byte for byte. */
    if (!compiled && is_utf8_error(code))
        compiled = pcre2_compile(text, PCRE2_ZERO_TERMINATED, flags, &code, &offset, NULL);
    if (!compiled)
        explain(err, pattern, code);
    return compiled;
}

static bool set_up(pc_regex *regex, pc_error *err) {
    regex->match = pcre2_match_data_create(1, NULL);
    if (!regex->match)
        return pc_fail_nomem(err);
    if (pc_cancel_is_possible()) {
        regex->context = pcre2_match_context_create(NULL);
        if (!regex->context)
            return pc_fail_nomem(err);
        pcre2_set_callout(regex->context, check_cancelled, regex);
    }
    regex->code = compile(regex->pattern, regex->context ? PCRE2_AUTO_CALLOUT : 0, err);
    return regex->code;
}

pc_regex *pc_regex_create(const char *pattern, pc_error *err) {
    size_t size = strlen(pattern) + 1;
    pc_regex *regex = calloc(1, sizeof *regex + size);
    if (!regex) {
        pc_error_set_nomem(err);
        return NULL;
    }
    memcpy(regex->pattern, pattern, size);
    if (set_up(regex, err))
        return regex;
    pc_regex_destroy(regex);
    return NULL;
}

void pc_regex_destroy(pc_regex *regex) {
    if (!regex)
        return;
    pcre2_code_free(regex->code);
    pcre2_match_context_free(regex->context);
    pcre2_match_data_free(regex->match);
    free(regex);
}

static int match(pc_regex *regex, pc_bytes text, uint32_t flags) {
    return pcre2_match(regex->code, text.len ? text.data : (PCRE2_SPTR) "", text.len, 0, flags,
                       regex->match, regex->context);
}

/* Searches each stretch between bytes that are not UTF-8. PCRE2_MATCH_INVALID_UTF does that too,
 * but RHEL 8's PCRE2 lacks it. */
static int match_valid_parts(pc_regex *regex, pc_bytes text) {
    for (uint32_t flags = 0;; flags = PCRE2_NOTBOL) {
        int found = match(regex, text, flags);
        if (!is_utf8_error(found))
            return found;
        size_t valid = pcre2_get_startchar(regex->match);
        found = match(regex, pc_bytes_slice(text, 0, valid), flags | PCRE2_NOTEOL);
        if (found != PCRE2_ERROR_NOMATCH)
            return found;
        text = pc_bytes_slice(text, valid + 1, text.len);
    }
}

bool pc_regex_search(pc_regex *regex, pc_bytes text) {
    if (regex->failure.code)
        return false;
    int found = match_valid_parts(regex, text);
    if (found < PCRE2_ERROR_NOMATCH && !regex->failure.code)
        explain(&regex->failure, regex->pattern, found);
    return found >= 0;
}

bool pc_regex_check(const pc_regex *regex, pc_error *err) {
    if (!regex || !regex->failure.code)
        return true;
    *err = regex->failure;
    return false;
}
