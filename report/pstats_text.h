/* The tables that Python's pstats prints, character for character, but with control characters in
 * names escaped. The view's limit is one more restriction. */
#pragma once

#include "analysis/functions/callers_callees.h"
#include "report/registry.h"

/* Rows for the table of a report whose settings `type` has `selection` and `as_pstats`. */
// clang-format off
#define PC_SELECTION_OPTIONS(type)                                                                 \
    {"sort", 's', "KEY,...", pc_parse_sort, offsetof(type, selection),                             \
     "self, cumulative, calls, pcalls, filename, line,\nname, stdname, nfl, or as pstats spells them", \
     .choices = "self cumulative calls pcalls filename line name stdname nfl"},                    \
    {"restrict", 0, "WHAT", pc_parse_restriction, offsetof(type, selection),                       \
     "keep a count (20), a fraction (0.1) or the matches\nof a regex; repeatable, applied in order"}, \
    {"pstats", 0, NULL, pc_parse_flag, offsetof(type, as_pstats), "print the same text as pstats"}
// clang-format on

/* For a request with --pstats: leaves it only the form of text, or fails if it wants another. */
bool pc_prepare_pstats_text(pc_report_request *request, pc_error *err);

/* print_callers or print_callees, or with no `relation` print_stats less its list of files. */
bool pc_pstats_text(const pc_render_context *context, const pc_selection *selection,
                    const pc_relation *relation, pc_error *err);
