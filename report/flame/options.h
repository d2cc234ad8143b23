/* The options of every report that draws a flame graph. */
#pragma once

#include "base/options.h"
#include "report/flame/flame.h"

pc_option_parser pc_parse_pixels; /* uint32_t */

/* Rows for settings that have a pc_flame_options at `offset`. */
/* clang-format off */
#define PC_FLAME_OPTIONS(offset)                                                                   \
    {"title", 0, "TEXT", pc_parse_text, (offset) + offsetof(pc_flame_options, title),              \
     "the picture's title"},                                                                       \
    {"countname", 0, "TEXT", pc_parse_text, (offset) + offsetof(pc_flame_options, count_name),     \
     "show values as plain numbers with this unit"},                                                     \
    {"width", 0, "PIXELS", pc_parse_pixels, (offset) + offsetof(pc_flame_options, width),          \
     "a fixed width (default: that of the window)"},                                               \
    {"inverted", 0, NULL, pc_parse_flag, (offset) + offsetof(pc_flame_options, inverted),          \
     "put the root at the top"},                                                                   \
    {"reverse", 0, NULL, pc_parse_flag, (offset) + offsetof(pc_flame_options, reverse),            \
     "join stacks from their innermost frames"}
/* clang-format on */
