#include "report/render/packed.h"

#include "base/text.h"

#include <math.h>

/* A multiple of three, so that base64 pads only the last piece. */
enum { PIECE = 3 * 256 };

bool pc_packed_check(const pc_render_context *context, pc_error *err) {
    return context->view->form == PC_AS_JSON || pc_fail(err, PC_ERR_USAGE, "--packed needs --json");
}

static bool is_same(double a, double b) {
    return a == b || (isnan(a) && isnan(b));
}

static void add_floats(pc_buffer *out, const double *cells, size_t len) {
    uint32_t bits[PIECE];
    for (size_t i = 0; i < len; i++) {
        float number = (float)cells[i];
        memcpy(&bits[i], &number, sizeof number);
        bits[i] = htole32(bits[i]);
    }
    pc_text_add_base64(out, (pc_bytes){(const uint8_t *)bits, len * sizeof *bits});
}

static void add_doubles(pc_buffer *out, const double *cells, size_t len) {
    uint64_t bits[PIECE];
    for (size_t i = 0; i < len; i++) {
        memcpy(&bits[i], &cells[i], sizeof *cells);
        bits[i] = htole64(bits[i]);
    }
    pc_text_add_base64(out, (pc_bytes){(const uint8_t *)bits, len * sizeof *bits});
}

void pc_put_packed(pc_render_context *context, const char *key, const double *cells, size_t len) {
    size_t equal = 1;
    while (equal < len && is_same(cells[equal], cells[0]))
        equal++;
    if (equal == len) {
        pc_json_put_double(&context->json, key, cells[0]);
        return;
    }
    size_t floats = 0;
    while (floats < len && is_same(cells[floats], (float)cells[floats]))
        floats++;
    pc_json_begin_string(&context->json, key);
    for (size_t first = 0; first < len; first += PIECE)
        (floats == len ? add_floats : add_doubles)(context->out, cells + first,
                                                   PC_MIN(len - first, PIECE));
    pc_json_end_string(&context->json);
}
