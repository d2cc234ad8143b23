/* The options that sort and restrict a list of functions as pstats does. */
#pragma once

#include "cli/report_command.h"

pc_option_parser pc_parse_sort, pc_parse_restriction; /* pc_selection */

/* Rows for the table of a command whose options `type` has `selection` and `as_pstats`. */
// clang-format off
#define PC_SELECTION_OPTIONS(type)                                                                 \
    {"sort", 's', "KEY,...", pc_parse_sort, offsetof(type, selection),                             \
     "self, cumulative, calls, pcalls, filename, line,\nname, stdname, nfl, or as pstats spells them"}, \
    {"restrict", 0, "WHAT", pc_parse_restriction, offsetof(type, selection),                       \
     "keep a count (20), a fraction (0.1) or the matches\nof a regex; repeatable, applied in order"}, \
    {"pstats", 0, NULL, pc_parse_flag, offsetof(type, as_pstats), "print the very text that pstats prints"}
// clang-format on

/* Fails if --pstats comes with another form. */
bool pc_check_pstats_form(bool as_pstats, const pc_render_options *view, pc_error *err);
