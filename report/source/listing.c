#include "report/source/listing.h"

#include "base/cancel.h"
#include "merge/annotations.h"
#include "report/render/fields.h"

#include <ctype.h>

/* Where a function's bounds cannot be told, so many lines are shown around the measured ones. */
enum { CONTEXT = 2, LONGEST_SEARCH = 500 };
/* A writer's start is rounded down to a clock tick. */
static const double clock_slack = 0.02;

pc_listing pc_listing_of(const pc_line_table *table, const pc_source_rules *rules, double written) {
    static const pc_source_rules no_files;
    const pc_profile *profile = table->functions.profile;
    uint32_t note = profile ? pc_profile_find_note(profile, PC_ROOT, PC_NOTE_START) : PC_NONE;
    double start =
        note == PC_NONE ? 0 : pc_value_to_double(pc_profile_note_value(profile, note), PC_SECOND);
    return (pc_listing){table, rules ? rules : &no_files,
                        start > 0 ? start + clock_slack : written};
}

void pc_listing_free(pc_listing *listing) {
    pc_source_file_free(&listing->file);
    free(listing->lines.items);
}

/* A function's bounds, from its name and the indentation, which serves for any language. */

static pc_bytes line_at(const pc_source_file *file, int64_t number) {
    return file->lines.items[number - 1];
}

static size_t indent_of(pc_bytes line) {
    size_t len = 0;
    while (len < line.len && isspace(line.data[len]))
        len++;
    return len;
}

static bool is_in_word(uint8_t byte) {
    return isalnum(byte) || byte == '_' || byte > 127;
}

/* "step" of "Solver.step" or "app::Solver::step(double)". */
static pc_bytes bare_name(pc_bytes name) {
    const uint8_t *arguments = pc_bytes_find(name, "(");
    if (arguments && arguments > name.data && is_in_word(arguments[-1]))
        name.len = (size_t)(arguments - name.data);
    size_t start = name.len;
    while (start && is_in_word(name.data[start - 1]))
        start--;
    return pc_bytes_slice(name, start, name.len);
}

static bool declares(pc_bytes line, pc_bytes name) {
    for (size_t at = 0; name.len && at + name.len < line.len; at++) {
        pc_bytes after = pc_bytes_slice(line, at + name.len, line.len);
        if (memcmp(line.data + at, name.data, name.len) == 0 &&
            (!at || !is_in_word(line.data[at - 1])) &&
            (pc_bytes_starts(after, "(") || pc_bytes_starts(after, " (")))
            return true;
    }
    return false;
}

/* The line at or above `measured` that declares `name`, or 0. A call of it from within is indented
 * at least as far as some line between the two. */
static int64_t find_header(const pc_source_file *file, pc_bytes name, int64_t measured) {
    size_t least = SIZE_MAX;
    int64_t header = 0;
    for (int64_t at = measured; at >= 1 && at > measured - LONGEST_SEARCH; at--) {
        pc_bytes line = line_at(file, at);
        size_t indent = indent_of(line);
        if (indent == line.len || indent >= least || strchr("{)#/", line.data[indent]))
            continue;
        least = indent;
        if (declares(line, name))
            header = at;
    }
    return header;
}

static int64_t find_end(const pc_source_file *file, int64_t header, int64_t measured) {
    size_t outer = indent_of(line_at(file, header));
    int64_t end = measured;
    for (int64_t at = measured + 1; at <= (int64_t)file->lines.len; at++) {
        pc_bytes line = line_at(file, at);
        size_t indent = indent_of(line);
        pc_bytes rest = pc_bytes_slice(line, indent, line.len);
        if (!rest.len || (indent <= outer && strchr("{)#", *rest.data)))
            continue;
        if (indent <= outer) {
            bool closes = *rest.data == '}' || pc_bytes_starts(rest, "end ") ||
                          pc_bytes_starts(rest, "END ") || pc_bytes_is(rest, "end");
            return closes && indent == outer ? at : end;
        }
        end = at;
    }
    return end;
}

typedef struct {
    int64_t first, last;
} span;

/* Widens the span of the measured lines that the file has to the whole function. */
static span widen(const pc_listing *listing, uint32_t frame, span measured) {
    const pc_source_file *file = &listing->file;
    const pc_dictionary *dictionary = &listing->table->functions.profile->dictionary;
    int64_t header = dictionary->frames.items[frame].line;
    if (pc_line_table_is_by_frames(listing->table) || header < 1 || header > measured.first)
        header = find_header(file, bare_name(pc_frame_name(dictionary, frame)), measured.first);
    if (!header)
        return (span){PC_MAX(measured.first - CONTEXT, 1),
                      PC_MIN(measured.last + CONTEXT, (int64_t)file->lines.len)};
    return (span){header, find_end(file, header, measured.last)};
}

static bool add_line(pc_listing *listing, int64_t number, const pc_line *entry) {
    const pc_source_file *file = &listing->file;
    bool has_text = number >= 1 && number <= (int64_t)file->lines.len;
    return PC_PUSH(
        listing->lines,
        (pc_listed_line){number, entry, has_text ? &file->lines.items[number - 1] : NULL});
}

static bool add_lines(pc_listing *listing, const pc_line *entries, size_t count, span shown) {
    int64_t next = shown.first;
    for (size_t i = 0; i <= count; i++) {
        for (; next <= shown.last && (i == count || next < entries[i].number); next++)
            if (!add_line(listing, next, NULL))
                return false;
        if (i < count && !add_line(listing, entries[i].number, &entries[i]))
            return false;
        next += i < count && next == entries[i].number;
    }
    return true;
}

bool pc_listing_show(pc_listing *listing, uint32_t frame, pc_error *err) {
    const pc_dictionary *dictionary = &listing->table->functions.profile->dictionary;
    pc_source_file *file = &listing->file;
    if (!pc_may_continue(err) ||
        !pc_source_file_load(file, listing->rules, pc_frame_file(dictionary, frame), err))
        return false;
    listing->is_newer = file->is_found && listing->profiled && file->modified > listing->profiled;
    listing->lines.len = 0;
    size_t count;
    const pc_line *entries = pc_line_table_of(listing->table, frame, &count);
    while (count && entries[count - 1].is_jitcode)
        count--;
    span measured = {0};
    for (size_t i = 0; i < count; i++) {
        int64_t number = entries[i].number;
        if (number >= 1 && number <= (int64_t)file->lines.len)
            measured = (span){measured.first ? measured.first : number, number};
    }
    span shown = measured.first ? widen(listing, frame, measured) : (span){1, 0};
    return add_lines(listing, entries, count, shown) || pc_fail_nomem(err);
}

void pc_put_source_file(pc_render_context *context, const pc_listing *listing) {
    const pc_source_file *file = &listing->file;
    pc_put_name(context, "source", pc_bytes_of(file->is_found ? file->path.text : ""));
    pc_put_bool(context, "newer", listing->is_newer);
}
