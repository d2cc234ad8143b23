/* Reads and writes pyinstrument's sessions, whose "frame_records" are [stack, seconds] by time.
 * A stack is a list of strings, outermost first:
 *
 *     function NUL file NUL line, then for each attribute 0x01, a letter and a text
 *
 * The first is the thread, with the file "<thread>" and its id for a line. */
#pragma once

#include "merge/annotations.h"
#include "proto/format.h"

#define PC_PYINSTRUMENT_THREAD_FILE "<thread>"
/* A leaf that stands for its parent's own time. */
#define PC_PYINSTRUMENT_SELF "[self]"

/* Keys that only profconcat writes. The last two are there when the values are not time. */
#define PC_PYINSTRUMENT_MARKER_KEY "profconcat"
#define PC_PYINSTRUMENT_METRIC "profconcat_metric"
#define PC_PYINSTRUMENT_UNIT "profconcat_unit"

enum {
    PC_PYINSTRUMENT_ATTRIBUTE = 1,
    PC_PYINSTRUMENT_CLASS = 'c',
    PC_PYINSTRUMENT_LINE = 'l',
    PC_PYINSTRUMENT_HIDDEN = 'h',
    /* Ours, on a record's last frame: how many samples the record stands for, if not one.
     * pyinstrument ignores attributes that it does not know. */
    PC_PYINSTRUMENT_SAMPLES = '#',
};

/* A key of the session that holds seconds, and the root's note for it. */
typedef struct {
    const char *key, *note;
    pc_rule rule;
} pc_pyinstrument_time;

/* Ends with a zeroed row. */
extern const pc_pyinstrument_time pc_pyinstrument_times[];

bool pc_pyinstrument_write(const pc_profile *profile, const pc_write_options *options,
                           pc_buffer *out, pc_error *err);
