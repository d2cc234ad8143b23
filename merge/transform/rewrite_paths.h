/* Rewrites frames as they are read, so that what is one function on every rank gets one name,
 * and keeps the arguments of command lines out of a profile. */
#pragma once

#include "merge/dictionary.h"

typedef struct {
    pc_bytes from, to;
} pc_path_map;

typedef struct {
    PC_VECTOR(pc_path_map) path_maps; /* the first whose `from` leads the path applies */
    bool strip_dirs;                  /* after the maps */
    bool strip_lines;                 /* for profilers whose frames have the running line */
    bool keep_addresses;              /* keep " at 0x7f12" and the ids of threads in names */
    bool keep_arguments;              /* keep command lines, not just programs' names */
} pc_rewrite_rules;

/* Serves one dictionary, and remembers its answers. Zero all but `rules`. */
typedef struct {
    const pc_rewrite_rules *rules;
    pc_ids files, names; /* by string: the new string plus one, or 0 until asked */
    pc_buffer scratch;
} pc_path_rewriter;

void pc_path_rewriter_free(pc_path_rewriter *rewriter);
/* As pc_dictionary_frame, after the rules. */
uint32_t pc_path_rewriter_frame(pc_path_rewriter *rewriter, pc_dictionary *dictionary,
                                pc_frame frame);
/* The same for many frames at once, which is faster. It overwrites `frames`. */
bool pc_path_rewriter_frames(pc_path_rewriter *rewriter, pc_dictionary *dictionary,
                             pc_frame *frames, size_t count, uint32_t *ids);
/* The string of what a profile says about its program, without the arguments if that reads as a
 * command line. PC_NONE if memory ran out. */
uint32_t pc_path_rewriter_description(pc_path_rewriter *rewriter, pc_dictionary *dictionary,
                                      pc_bytes text);
