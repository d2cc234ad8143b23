/* Gives a dense id to each string, frame, metric, edge, node and note of a profile.
 *
 * A dictionary holds no values and only grows, so many files can be read against one. Ids depend on
 * the order of reading and mean nothing outside their dictionary. */
#pragma once

#include "base/intern.h"
#include "merge/fixed_point.h"

/* A function, whichever profiler named it. With no file, `file` is PC_EMPTY and `line` is 0. */
typedef struct {
    uint32_t file, name;
    int64_t line;
} pc_frame;

/* What is measured. Any unit of time is "seconds"; plain counts are "count". */
typedef struct {
    uint32_t name, unit;
} pc_metric;

typedef struct {
    uint32_t caller, callee; /* frames */
} pc_edge;

/* A call path. A parent's id is lower than its children's, so no walk needs to recurse. */
typedef struct {
    uint32_t parent, frame;
} pc_node;

typedef enum { PC_SUM, PC_LEAST, PC_GREATEST } pc_rule;

/* The key of a number that is attached to a node, or at the root to the whole profile. Equal keys
 * combine by their rule. merge/annotations.h lists the notes in use. */
typedef struct {
    uint32_t node;
    uint32_t name, text; /* strings */
    uint32_t rule;       /* a pc_rule */
    int64_t number;
} pc_note;

/* Ids that are the same in every dictionary. */
enum { PC_EMPTY = 0 }; /* the string "" */
enum { PC_ROOT = 0 };  /* the empty stack; its parent and frame are PC_NONE */
enum { PC_TIME = 0, PC_CALLS = 1, PC_FIXED_METRICS }; /* the two metrics of function stats */

typedef struct {
    pc_strings strings;
    PC_KEYS(pc_frame) frames;
    PC_KEYS(pc_metric) metrics;
    PC_KEYS(pc_edge) edges;
    PC_KEYS(pc_node) nodes;
    PC_KEYS(pc_note) notes;
} pc_dictionary;

/* Gives a zeroed dictionary its fixed ids. False if memory ran out. */
bool pc_dictionary_init(pc_dictionary *dictionary);
void pc_dictionary_free(pc_dictionary *dictionary);

/* Each of these gives the id of its key, which is added if new. They return PC_NONE if memory ran
 * out or if they are handed PC_NONE, so a chain of them needs one check. */
uint32_t pc_dictionary_frame(pc_dictionary *dictionary, pc_frame frame);
uint32_t pc_dictionary_metric(pc_dictionary *dictionary, pc_bytes name, pc_bytes unit);
uint32_t pc_dictionary_note(pc_dictionary *dictionary, pc_note note);

static inline uint32_t pc_dictionary_string(pc_dictionary *dictionary, pc_bytes text) {
    return pc_strings_intern(&dictionary->strings, text);
}

static inline uint32_t pc_dictionary_edge(pc_dictionary *dictionary, uint32_t caller,
                                          uint32_t callee) {
    pc_edge edge = {caller, callee};
    return caller == PC_NONE || callee == PC_NONE ? PC_NONE : PC_INTERN(dictionary->edges, &edge);
}

static inline uint32_t pc_dictionary_node(pc_dictionary *dictionary, uint32_t parent,
                                          uint32_t frame) {
    pc_node node = {parent, frame};
    return parent == PC_NONE || frame == PC_NONE ? PC_NONE : PC_INTERN(dictionary->nodes, &node);
}

/* Texts are borrowed: valid until the dictionary is freed. A NUL follows each, and may be inside
 * too. */
static inline pc_bytes pc_dictionary_text(const pc_dictionary *dictionary, uint32_t string) {
    return dictionary->strings.items[string];
}

static inline pc_bytes pc_frame_name(const pc_dictionary *dictionary, uint32_t frame) {
    return pc_dictionary_text(dictionary, dictionary->frames.items[frame].name);
}

static inline pc_bytes pc_frame_file(const pc_dictionary *dictionary, uint32_t frame) {
    return pc_dictionary_text(dictionary, dictionary->frames.items[frame].file);
}

static inline pc_bytes pc_metric_name(const pc_dictionary *dictionary, uint32_t metric) {
    return pc_dictionary_text(dictionary, dictionary->metrics.items[metric].name);
}

static inline pc_bytes pc_metric_unit(const pc_dictionary *dictionary, uint32_t metric) {
    return pc_dictionary_text(dictionary, dictionary->metrics.items[metric].unit);
}

static inline pc_bytes pc_note_text(const pc_dictionary *dictionary, uint32_t note) {
    return pc_dictionary_text(dictionary, dictionary->notes.items[note].text);
}

/* The pc_value of one unit: PC_SECOND or PC_ONE. */
static inline int64_t pc_metric_scale(const pc_dictionary *dictionary, uint32_t metric) {
    return pc_bytes_is(pc_metric_unit(dictionary, metric), "seconds") ? PC_SECOND : PC_ONE;
}

/* By file, line and name: an order that does not depend on ids. */
int pc_frame_compare(const pc_dictionary *dictionary, uint32_t a, uint32_t b);
