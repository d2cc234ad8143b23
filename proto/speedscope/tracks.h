/* Reads the profiles of a speedscope file, which are called tracks here to tell them from a
 * pc_profile.
 *
 * A track's unit and the file's frames may come after the stacks. So stacks are first added up by
 * the frames' indexes, in weights of no unit. */
#pragma once

#include "proto/common/sample_list.h"
#include "proto/common/sample_times.h"
#include "proto/io/json/parser.h"

/* A weight of 1, in the track's unit. */
#define PC_TRACK_ONE PC_SECOND

typedef struct {
    uint32_t name, unit; /* strings; PC_EMPTY if absent */
    uint32_t root, end;  /* its paths; the first is the empty stack */
    size_t timeline_start, timeline_end;
    pc_sample_times times; /* by path, from `start` */
    pc_value start;        /* the time of its first event, or 0 */
    uint64_t offset;
    bool is_whole;
    bool is_left_open; /* its events do not close all frames */
} pc_track;

/* The caller zeroes it and sets the first four fields. */
typedef struct {
    pc_json *json;
    pc_dictionary *dictionary;
    bool keeps_timeline, keeps_times;

    PC_VECTOR(pc_track) tracks;
    PC_KEYS(pc_node) paths;      /* with indexes for frames */
    PC_VECTOR(pc_value) weights; /* by path */
    pc_sample_list timeline;     /* with paths for nodes */
    uint32_t frames_needed;      /* the highest index, plus one */
    uint64_t highest_index_offset;
} pc_tracks;

void pc_tracks_free(pc_tracks *tracks);
/* Reads a list of profiles. If that fails, `tracks` holds the whole samples and events so far. */
bool pc_tracks_read(pc_tracks *tracks);
