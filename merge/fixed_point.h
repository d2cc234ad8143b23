/* Defines the fixed-point numbers of a profile. They become integers once, on reading, so that sums
 * are exact and do not depend on their order. Times count 10^-18 s; every other unit counts 10^-9
 * of itself. */
#pragma once

#include "base/buffer.h"

/* Aligned to 8, so that structures that hold one need no padding. */
__extension__ typedef __int128 pc_value __attribute__((aligned(8)));
__extension__ typedef unsigned __int128 pc_uvalue __attribute__((aligned(8)));

#define PC_SECOND ((int64_t)1000000000000000000)
#define PC_NANOSECOND (PC_SECOND / 1000000000)
#define PC_ONE ((int64_t)1000000000)

/* No number in a dump may reach this (40,000 years, or 10^21 of another unit), nor may the sum of
 * a dump's metric. That leaves room for 2^27 such dumps in a sum, and for their squares. */
#define PC_VALUE_LIMIT ((pc_value)1 << 100)

static inline pc_value pc_value_abs(pc_value value) {
    return value < 0 ? -value : value;
}

/* The double with these bits, from 0 up to 2^52, times `scale`, to the nearest integer. */
static inline pc_value pc_value_from_small_bits(uint64_t bits, int64_t scale) {
    uint64_t mantissa = (bits & ((1ULL << 52) - 1)) | 1ULL << 52;
    unsigned shift = 1074 - (unsigned)(bits >> 52);
    return (pc_value)((((pc_uvalue)mantissa * (uint64_t)scale >> PC_MIN(shift, 127)) + 1) >> 1);
}

/* The bits of the double 8.0. Those of any smaller, positive double are a smaller integer. */
#define PC_SHORT_TIME_BITS 0x4020000000000000U

/* The same result for such a number of seconds, in 64-bit steps. */
static inline uint64_t pc_value_from_short_time(uint64_t bits) {
    uint64_t product =
        (uint64_t)((pc_uvalue)(bits << 11 | 1ULL << 63) * ((uint64_t)PC_SECOND << 4) >> 64);
    unsigned shift = 1025 - (unsigned)(bits >> 52);
    return shift < 64 ? ((product >> shift) + 1) >> 1 : 0;
}

/* `number` times `scale`, to the nearest integer. False for NaN, infinity or the limit. */
static inline bool pc_value_from_double(double number, int64_t scale, pc_value *value) {
    double size = number < 0 ? -number : number;
    if (!(size * (double)scale < (double)PC_VALUE_LIMIT))
        return false;
    uint64_t bits;
    memcpy(&bits, &size, sizeof bits);
    *value =
        size < 0x1p52 ? pc_value_from_small_bits(bits & INT64_MAX, scale) : (pc_value)size * scale;
    *value = number < 0 ? -*value : *value;
    return true;
}

/* `number` times `scale`. False at the limit. */
static inline bool pc_value_from_integer(pc_value number, pc_value scale, pc_value *value) {
    return !__builtin_mul_overflow(number, scale, value) &&
           *value<PC_VALUE_LIMIT && * value> - PC_VALUE_LIMIT;
}

/* Decimal text such as "12", "-2.567" or "1e-3", times `scale`, with no detour through binary
 * fractions. False if `text` is anything else, or at the limit. */
bool pc_value_parse(pc_bytes text, int64_t scale, pc_value *value);
/* Whether `text` has that form, whatever its size. */
bool pc_is_decimal(pc_bytes text);

double pc_value_to_double(pc_value value, int64_t scale);
/* value / divisor to the nearest integer, for a positive divisor. */
pc_value pc_value_divide(pc_value value, pc_value divisor);
/* The exact decimal form of value / scale, with no trailing zeros. `scale` is a power of ten. */
void pc_value_format(pc_buffer *out, pc_value value, int64_t scale);

/* An unsigned integer of 256 bits, for sums of squares. */
typedef struct {
    pc_uvalue low, high;
} pc_u256;

static inline void pc_u256_add(pc_u256 *sum, pc_u256 more) {
    sum->low += more.low;
    sum->high += more.high + (sum->low < more.low);
}

static inline pc_u256 pc_u256_square(pc_value value) {
    pc_uvalue size = (pc_uvalue)pc_value_abs(value);
    pc_uvalue low = (uint64_t)size;
    pc_uvalue high = size >> 64;
    pc_u256 square = {low * low, high * high};
    pc_uvalue middle = low * high;
    pc_u256_add(&square, (pc_u256){middle << 65, middle >> 63});
    return square;
}

/* The population standard deviation of `count` values, in the values' own scale. */
double pc_u256_deviation(pc_u256 squares, pc_value sum, size_t count);
