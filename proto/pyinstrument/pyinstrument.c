#include "proto/pyinstrument/pyinstrument.h"

#include "proto/io/json/document.h"

const pc_pyinstrument_time pc_pyinstrument_times[] = {
    {"start_time", PC_NOTE_START, PC_LEAST},       {"duration", PC_NOTE_DURATION, PC_SUM},
    {"cpu_time", PC_NOTE_CPU_TIME, PC_SUM},        {"min_interval", PC_NOTE_LEAST_PERIOD, PC_LEAST},
    {"max_interval", PC_NOTE_PERIOD, PC_GREATEST}, {0},
};

static bool peek(pc_bytes head, pc_buffer *record, pc_error *err) {
    return pc_json_peek_marker(head, PC_PYINSTRUMENT_MARKER_KEY, record, err);
}

/* As the last JSON format to be tried it takes all JSON, so that none is read as folded stacks. Its
 * reader refuses what is not a session. */
const pc_format pc_format_pyinstrument = {.name = "pyinstrument",
                                          .extensions = ".pyisession",
                                          .holds =
                                              PC_HOLDS_PATHS | PC_HOLDS_NOTES | PC_HOLDS_SAMPLES,
                                          .json_keys = PC_ANY_JSON,
                                          .read = pc_pyinstrument_read,
                                          .peek = peek,
                                          .write = pc_pyinstrument_write};
