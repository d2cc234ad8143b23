#include "report/flame/palette.h"

#include "analysis/imbalance/wait_rules.h"
#include "merge/frame_name.h"
#include "merge/lookup.h"

#include <math.h>

enum { NEUTRAL = 0xE3E1DC, UNKNOWN = 0xC4C9CF, EVEN = 0xF3EFE2, AMBER = 0xFBC566 };
enum { RED = 0xF0624D, BLUE = 0x5B9FE3, WAITING = 0xA9CCF0, WHITE = 0xFFFFFF };

/* Light enough for dark text. The modules that cover the most get one each. */
static const uint32_t module_colours[PC_SWATCHES - 1] = {
    0xF9A964, 0x8FC1EA, 0xF7D56B, 0x9BD09A, 0xF29590, 0x86D3CB, 0xBDB2EC, 0xD9B890, 0xCBD97C};

typedef struct {
    pc_value self, inclusive; /* the latter counts recursion more than once */
    uint32_t module, colour;
    bool waits;
} function;

typedef struct {
    double area;
    pc_bytes name;
    uint32_t id;
} module;

static uint32_t mix(uint32_t from, uint32_t to, double share) {
    uint32_t mixed = 0;
    share = fmin(fmax(share, 0), 1);
    for (int shift = 0; shift < 24; shift += 8)
        mixed |=
            (uint32_t)lround((from >> shift & 0xFF) * (1 - share) + (to >> shift & 0xFF) * share)
            << shift;
    return mixed;
}

/* `excess` is how far the highest rank lies above the mean, as a share of the mean. */
static uint32_t heat(double excess) {
    double level = log2(1 + fmax(excess, 0));
    return level < 0.5 ? mix(EVEN, AMBER, 2 * level) : mix(AMBER, RED, 2 * level - 1);
}

static uint32_t change(double before, double after) {
    double larger = fmax(fabs(before), fabs(after));
    return mix(NEUTRAL, after > before ? RED : BLUE,
               larger ? 1.5 * fabs(after - before) / larger : 0);
}

static void add_swatch(pc_palette *palette, uint32_t colour, const char *label) {
    palette->legend[palette->swatches++] = (pc_swatch){colour, pc_bytes_of(label)};
}

static int compare_modules(const void *left, const void *right) {
    const module *a = left;
    const module *b = right;
    return a->area != b->area ? PC_ORDER(b->area, a->area) : pc_bytes_compare(a->name, b->name);
}

/* `modules` is sorted. Shades by name set a module's functions apart. */
static void assign_colours(pc_palette *palette, const module *modules, size_t count) {
    size_t named = 0;
    for (; named < PC_MIN(count, PC_COUNT(module_colours)) && modules[named].area > 0; named++)
        palette->legend[palette->swatches++] =
            (pc_swatch){module_colours[named], modules[named].name};
    if (named && named < count)
        add_swatch(palette, NEUTRAL, "other");
    for (size_t slot = 0; slot < palette->functions.len; slot++) {
        function *f = &PC_CELLS(&palette->functions, function)[slot];
        uint64_t hash = pc_hash_bytes(
            pc_frame_name(&palette->profile->dictionary, palette->functions.ids[slot]), 0);
        f->colour = named ? NEUTRAL : mix(0xF58F6C, 0xF9DC6E, (double)(hash >> 8 & 0xFF) / 0xFF);
        for (size_t i = 0; i < named; i++)
            f->colour = modules[i].id == f->module ? module_colours[i] : f->colour;
        f->colour = mix(f->colour, WHITE, 0.25 * (double)(hash & 0xFF) / 0xFF);
    }
}

static bool prepare_modules(pc_palette *palette, const pc_boxes *boxes) {
    pc_strings names = {0};
    PC_VECTOR(module) modules = {0};
    double all = 0;
    double known = 0;
    bool ok = true;
    for (size_t i = 1; ok && i < boxes->len; i++) {
        const pc_box *box = &boxes->items[i];
        bool is_new = !PC_FIND(&palette->functions, function, box->frame);
        function *f = PC_TOUCH(&palette->functions, function, box->frame);
        pc_bytes name = pc_frame_module(&palette->profile->dictionary, box->frame);
        if (f && is_new)
            f->module = pc_strings_intern(&names, name);
        if (!(ok = f && f->module != PC_NONE && PC_EXTEND(modules, (size_t)f->module + 1)))
            break;
        double area = name.len ? (double)box->size.weight : 0;
        modules.items[f->module] = (module){modules.items[f->module].area + area, name, f->module};
        all += (double)box->size.weight;
        known += area;
    }
    PC_SORT(modules, compare_modules);
    /* Bare names would leave the picture grey. */
    if (ok)
        assign_colours(palette, modules.items, known < all / 3 ? 0 : modules.len);
    pc_strings_free(&names);
    free(modules.items);
    return ok;
}

/* Waiting is uneven because the work is, and would outshine its cause. False if there is none. */
static bool mark_waits(pc_palette *palette) {
    const pc_dictionary *dictionary = &palette->profile->dictionary;
    bool any = false;
    for (size_t slot = 0;
         pc_metric_is_clock(dictionary, palette->metric) && slot < palette->functions.len; slot++) {
        uint32_t frame = palette->functions.ids[slot];
        function *f = &PC_CELLS(&palette->functions, function)[slot];
        f->waits =
            pc_known_wait(pc_frame_file(dictionary, frame), pc_frame_name(dictionary, frame));
        any |= f->waits;
    }
    return any;
}

static bool prepare_spreads(pc_palette *palette) {
    const pc_dictionary *dictionary = &palette->profile->dictionary;
    pc_value *self = pc_tree_self(palette->profile, palette->metric);
    pc_value *inclusive = pc_tree_inclusive(palette->profile, palette->metric);
    bool ok = self && inclusive;
    for (uint32_t node = PC_ROOT + 1; ok && node < dictionary->nodes.len; node++) {
        function *f = PC_TOUCH(&palette->functions, function, dictionary->nodes.items[node].frame);
        if ((ok = f)) {
            f->self += self[node];
            f->inclusive += inclusive[node];
        }
    }
    free(self);
    free(inclusive);
    bool has_waits = mark_waits(palette);
    palette->population = pc_profile_population(palette->profile, palette->metric);
    add_swatch(palette, heat(0), "balanced");
    add_swatch(palette, heat(0.25), "highest rank 25% above the mean");
    add_swatch(palette, heat(0.5), "50%");
    add_swatch(palette, heat(1), "100% or more");
    if (has_waits)
        add_swatch(palette, WAITING, "waiting");
    add_swatch(palette, UNKNOWN, "not known");
    return ok;
}

bool pc_palette_prepare(pc_palette *palette, const pc_boxes *boxes) {
    if (palette->paint == PC_PAINT_MODULE)
        return prepare_modules(palette, boxes);
    if (palette->paint == PC_PAINT_IMBALANCE)
        return prepare_spreads(palette);
    add_swatch(palette, change(1, 0), "gone or far less");
    add_swatch(palette, change(4, 3), "shrank");
    add_swatch(palette, change(1, 1), "unchanged");
    add_swatch(palette, change(3, 4), "grew");
    add_swatch(palette, change(0, 1), "new or far more");
    return true;
}

void pc_palette_free(pc_palette *palette) {
    pc_sparse_array_free(&palette->functions);
}

bool pc_palette_spread(const pc_palette *palette, const pc_box *box, pc_spread_kind *kind,
                       pc_summary *spread) {
    *kind = PC_BY_NODE;
    if (pc_profile_spread(palette->profile, palette->population, palette->metric, *kind, box->node,
                          box->size.value, spread))
        return true;
    const function *f = PC_FIND(&palette->functions, function, box->frame);
    *kind = PC_BY_FUNCTION;
    return f && pc_profile_spread(palette->profile, palette->population, palette->metric, *kind,
                                  box->frame, f->self, spread);
}

uint32_t pc_palette_colour(const pc_palette *palette, const pc_box *box) {
    if (palette->paint == PC_PAINT_CHANGE)
        return change((double)box->size.baseline, (double)box->size.value);
    const function *f = PC_FIND(&palette->functions, function, box->frame);
    if (f && f->waits)
        return WAITING;
    pc_spread_kind kind;
    pc_summary spread;
    if (palette->paint == PC_PAINT_MODULE || !pc_palette_spread(palette, box, &kind, &spread))
        return !f ? NEUTRAL : palette->paint == PC_PAINT_MODULE ? f->colour : UNKNOWN;
    /* Against all its time, so that a wide box does not glow for a tiny, noisy self value. */
    double mean = kind == PC_BY_FUNCTION && f
                      ? (double)f->inclusive / (double)palette->population.count
                      : spread.mean;
    return heat(mean > 0 ? ((double)spread.max - spread.mean) / mean : 0);
}
