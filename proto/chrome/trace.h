/* Holds the events of one Chrome trace. They come in any order, so all are kept until it ends. */
#pragma once

#include "proto/chrome/names.h"
#include "proto/io/json/parser.h"

/* Times are nanoseconds on the trace's clock, and this far from 0 at most. */
#define PC_TRACE_TIME_MAX (INT64_MAX / 2 - 1)

typedef struct {
    int64_t start, end;
    uint32_t function;
    uint32_t launch; /* shared by a kernel and the call that launched it; or PC_NONE */
    uint32_t order;  /* in the file */
    char phase;      /* X, B or E */
} pc_trace_event;

typedef PC_VECTOR(pc_trace_event) pc_trace_events;

/* The events of one `pid` and `tid`. */
typedef struct {
    int64_t process, thread; /* one that is no number gets a negative one */
    uint32_t name;           /* a string of the dictionary */
    uint32_t flags;          /* PC_UNIT_ flags */
    uint32_t rank;           /* of its process, if the trace has several */
    pc_trace_events calls, kernels;
    bool has_begin_end; /* begin or end events */
} pc_trace_track;

typedef struct {
    uint32_t spelling, category;
} pc_trace_function_key;

typedef struct {
    int64_t process, thread;
} pc_trace_track_key;

/* The caller zeroes it and sets `dump`. */
typedef struct {
    pc_builder *dump;
    PC_VECTOR(pc_trace_track) tracks;
    PC_VECTOR(pc_trace_function) functions;
    PC_KEYS(uint64_t) launches; /* the hashes of correlation ids */
    size_t count;               /* of the events that are kept */
    int64_t first, last;        /* of their times */
    int64_t base;               /* the Unix time at which the clock was 0, if the file says */
    int64_t offset;             /* from the trace's clock to that of intervals */
    bool has_unix_time;
    PC_KEYS(int64_t) main_processes; /* those that VizTracer names as no other's child */
    uint32_t rank_count;             /* how many it holds if there are several, or else 0 */
    size_t unpaired;                 /* events that were left out, since they have no length */
    size_t unfinished;               /* begin events that nothing ends */

    /* The rest is private. */
    pc_strings spellings, ids;
    PC_KEYS(pc_trace_function_key) function_keys;
    PC_KEYS(pc_trace_track_key) track_keys;
} pc_trace;

void pc_trace_free(pc_trace *trace);
/* Takes one event from `json`. */
bool pc_trace_read_event(pc_trace *trace, pc_json *json);
/* Turns begin and end events into complete ones, and sorts each track's calls by their starts,
 * callers first. False if memory ran out. */
bool pc_trace_sort(pc_trace *trace);
/* Sets `offset`, once all is read. A clock whose zero is unknown, such as the time since a node was
 * started, counts from the first event. */
void pc_trace_set_clock(pc_trace *trace);
