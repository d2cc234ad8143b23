/* A flame graph as one of the outputs of a merge. */
#include "proto/format.h"
#include "report/flame/flame.h"

static bool write_svg(const pc_profile *profile, const pc_write_options *options, pc_buffer *out,
                      pc_error *err) {
    return pc_flame_draw(profile, options->metric, PC_NONE, NULL, &(pc_flame_options){0}, out, err);
}

const pc_format pc_format_flame_svg = {
    .name = "svg",
    .extensions = ".svg",
    .holds = PC_HOLDS_PATHS | PC_HOLDS_NOTES | PC_HOLDS_SAMPLES,
    .write = write_svg,
};
