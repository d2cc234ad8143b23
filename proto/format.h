/* Detects the format of a profile and calls its reader. A new format is a pc_format of its own and
 * a row of the table in format.c. */
#pragma once

#include "merge/builder.h"
#include "merge/profile.h"
#include "proto/io/stream.h"

typedef struct {
    const char *input_metric; /* "NAME:UNIT" of numbers that do not say what they are, or NULL */
    PC_VECTOR(const char *) labels; /* "KEY=VALUE": keep only the samples that match */
    bool split_threads;             /* put each thread's stacks under a frame of its own */
    bool timeline;                  /* keep PC_SERIES_TIMELINE */
    bool whole_series;              /* keep every point, not PC_SERIES_POINTS of them */
    bool stats_only;   /* the call paths that repeat a dump's function stats are of no use */
    bool skips_blocks; /* the ranks' own values in a .pcprof file are of no use */
    bool skips_lines;  /* so are the values of lines */
    bool skips_values; /* so are all values: only the threads' current stacks count */
} pc_read_options;

typedef struct {
    uint32_t metric;   /* the one to write where a format holds one, else the one to show first */
    bool bare_names;   /* frames without file and line */
    bool only_largest; /* of each rank's own values */
    const struct pc_wait_rules *waits;     /* for the page; or NULL */
    const struct pc_source_rules *sources; /* the same */
} pc_write_options;

/* What a format can store. */
enum {
    PC_HOLDS_STATS = 1 << 0, /* if not, its writer gets an estimated tree in their place */
    PC_HOLDS_PATHS = 1 << 1,
    PC_HOLDS_METRICS = 1 << 2, /* more than one */
    PC_HOLDS_NOTES = 1 << 3,   /* those on nodes that its own readers attach */
    PC_HOLDS_RANKS = 1 << 4,   /* the spread, rows and all notes */
    PC_HOLDS_SAMPLES = 1 << 5, /* the number of samples beside its one metric */
};

/* How much of the start of a file a format may look at to recognise it. */
enum { PC_HEAD_SIZE = 64 * 1024 };

/* A format that is only read, or only written, leaves the other functions NULL. */
typedef struct {
    const char *name;       /* as --format takes it */
    const char *extensions; /* of outputs, separated by spaces */
    unsigned holds;
    bool writes_seconds; /* it has no other unit, so any metric stands as seconds */
    bool lists_stacks;   /* it spells out every stack, so its size is stacks times depth */
    unsigned keep;       /* the PC_KEEP_ flags that its writer needs */
    const char *metric;  /* the one to write if none is asked for and the profile has it; or NULL */

    /* By content, since "prof.3" has no useful suffix. `head` is not empty. */
    bool (*sniff)(pc_bytes head);
    /* Set for a format that much other text parses as: whether `head` has no call path at all. */
    bool (*is_doubtful)(pc_bytes head);
    /* Instead of `sniff`: the format is JSON in which pc_json_sniff finds these. */
    const char *json_keys;
    const char *json_item_keys; /* or a list of objects with one of these; may be NULL */
    /* Once the format is recognised, its error is final. The caller adds the file's name. */
    bool (*read)(pc_stream *in, const pc_read_options *options, pc_builder *dump, pc_error *err);
    /* Instead of `read`, for a format that holds ranks. `profile` is zeroed; the caller frees it.
     */
    bool (*read_profile)(pc_stream *in, const pc_read_options *options, pc_profile *profile,
                         pc_error *err);
    /* Adds the file's record, if it has one: a writer's origin, or the marker of a merged file.
     * `part` is the start of the file, or its end if `peeks_at_tail`. Fails with PC_ERR_TRUNCATED
     * if the record may go on beyond `part`. NULL if the format has no room for one. */
    bool (*peek)(pc_bytes part, pc_buffer *record, pc_error *err);
    bool peeks_at_tail;
    /* For another profiler's files that may name their rank: reads as far as it must, and calls
     * pc_origin_state_rank, as `read` does for the dump. A file of several ranks states PC_NONE.
     * Fails only if memory ran out. */
    bool (*peek_rank)(pc_stream *in, pc_origin *origin, pc_error *err);
    /* `profile` is sorted. The caller checks `out` for failure. */
    bool (*write)(const pc_profile *profile, const pc_write_options *options, pc_buffer *out,
                  pc_error *err);
} pc_format;

static inline bool pc_format_is_readable(const pc_format *format) {
    return format->read || format->read_profile;
}

/* The table, in the order of sniffing; NULL past its end. */
const pc_format *pc_format_at(size_t index);
/* The format of `in`, or NULL with an error that says what the file is instead. */
const pc_format *pc_format_detect(pc_stream *in, pc_error *err);
/* Calls `peek` with `reach` bytes. Damage is left for the reader to report. */
bool pc_format_find_record(const pc_format *format, pc_stream *in, size_t reach, pc_buffer *record,
                           pc_error *err);
/* Reads `in` into `dump`, or into the zeroed `profile` if it holds rows of ranks, which
 * pc_profile_is_set then tells. Either way `dump` gets the origin. */
bool pc_format_read(const pc_format *format, pc_stream *in, const pc_read_options *options,
                    pc_builder *dump, pc_profile *profile, pc_error *err);
bool pc_format_has_extension(const pc_format *format, const char *path);
