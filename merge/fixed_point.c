#include "merge/fixed_point.h"

#include <math.h>

/* More digits than this cannot change the result, and fewer cannot overflow. */
enum { KEPT_DIGITS = 37, EXPONENT_MAX = 100000 };

static bool take_sign(pc_bytes *text) {
    bool negative = pc_bytes_starts(*text, "-");
    if (negative || pc_bytes_starts(*text, "+"))
        *text = pc_bytes_slice(*text, 1, text->len);
    return negative;
}

/* Takes digits with an optional point, which stand for `*digits` times 10^`*exponent`. */
static bool take_decimal(pc_bytes *text, pc_value *digits, long *exponent) {
    bool in_fraction = false;
    int kept = 0;
    size_t at = 0;
    for (; at < text->len; at++) {
        uint8_t c = text->data[at];
        if (c == '.' && !in_fraction) {
            in_fraction = true;
        } else if (!pc_is_digit(c)) {
            break;
        } else if (kept < KEPT_DIGITS) {
            *digits = *digits * 10 + (c - '0');
            kept += *digits != 0;
            *exponent -= in_fraction;
        } else {
            *exponent += !in_fraction;
        }
    }
    *text = pc_bytes_slice(*text, at, text->len);
    return at > (size_t)in_fraction;
}

static bool add_exponent(pc_bytes text, long *exponent) {
    if (!pc_bytes_starts(text, "e") && !pc_bytes_starts(text, "E"))
        return text.len == 0;
    text = pc_bytes_slice(text, 1, text.len);
    bool negative = take_sign(&text);
    long size = 0;
    for (size_t at = 0; at < text.len; at++) {
        if (!pc_is_digit(text.data[at]))
            return false;
        size = PC_MIN(size * 10 + (text.data[at] - '0'), EXPONENT_MAX);
    }
    *exponent += negative ? -size : size;
    return text.len > 0;
}

bool pc_is_decimal(pc_bytes text) {
    pc_value digits = 0;
    long exponent = 0;
    take_sign(&text);
    return take_decimal(&text, &digits, &exponent) && add_exponent(text, &exponent);
}

bool pc_value_parse(pc_bytes text, int64_t scale, pc_value *value) {
    bool negative = take_sign(&text);
    pc_value digits = 0;
    long exponent = 0;
    if (!take_decimal(&text, &digits, &exponent) || !add_exponent(text, &exponent))
        return false;
    for (; exponent < 0 && scale % 10 == 0; exponent++)
        scale /= 10;
    for (; exponent > 0 && digits != 0; exponent--)
        if (!pc_value_from_integer(digits, 10, &digits))
            return false;
    pc_value product;
    for (; exponent < 0 && __builtin_mul_overflow(digits, scale, &product); exponent++)
        digits /= 10;
    if (__builtin_mul_overflow(digits, scale, &product))
        return false;
    for (; exponent < 0 && product != 0; exponent++)
        product = exponent == -1 ? pc_value_divide(product, 10) : product / 10;
    *value = negative ? -product : product;
    return product < PC_VALUE_LIMIT;
}

static int bit_length(pc_uvalue value) {
    uint64_t high = (uint64_t)(value >> 64);
    return high ? 128 - __builtin_clzll(high) : 64 - __builtin_clzll((uint64_t)value);
}

/* The nearest double, so that a value gives back the very one that it was made from. It divides
 * integers because long double differs among processors, and the output's bytes must not. */
double pc_value_to_double(pc_value value, int64_t scale) {
    enum { QUOTIENT_BITS = 62, MANTISSA_BITS = 52, EXPONENT_BIAS = 1023 };
    if (value == 0)
        return 0;
    pc_uvalue size = (pc_uvalue)pc_value_abs(value);
    int shift = QUOTIENT_BITS + bit_length((pc_uvalue)scale) - bit_length(size);
    pc_uvalue dividend = shift >= 0 ? size << shift : size >> -shift;
    int64_t quotient = (int64_t)(dividend / (uint64_t)scale);
    /* An inexact quotient is made odd, so that it cannot pass for a tie between two doubles. */
    quotient |= (pc_uvalue)quotient * (uint64_t)scale != dividend;
    quotient |= shift < 0 && dividend << -shift != size;
    uint64_t bits = (uint64_t)(EXPONENT_BIAS - shift) << MANTISSA_BITS;
    double power_of_two;
    memcpy(&power_of_two, &bits, sizeof bits);
    return (double)(value < 0 ? -quotient : quotient) * power_of_two;
}

pc_value pc_value_divide(pc_value value, pc_value divisor) {
    pc_value rest = pc_value_abs(value % divisor);
    return value / divisor + (rest >= divisor - rest ? PC_ORDER(value, 0) : 0);
}

void pc_value_format(pc_buffer *out, pc_value value, int64_t scale) {
    pc_uvalue size = (pc_uvalue)pc_value_abs(value);
    pc_uvalue whole = size / (uint64_t)scale;
    int64_t fraction = (int64_t)(size - whole * (uint64_t)scale);
    char digits[48];
    char *first = digits + sizeof digits;
    for (; whole > UINT64_MAX; whole /= 10)
        *--first = (char)('0' + (int)(whole % 10));
    uint64_t small = (uint64_t)whole;
    do
        *--first = (char)('0' + small % 10);
    while (small /= 10);
    if (value < 0)
        *--first = '-';
    pc_buffer_add(out, first, (size_t)(digits + sizeof digits - first));
    if (fraction)
        pc_buffer_add_byte(out, '.');
    while (fraction) {
        scale /= 10;
        pc_buffer_add_byte(out, (uint8_t)('0' + fraction / scale));
        fraction %= scale;
    }
}

static pc_u256 times(pc_u256 wide, size_t factor) {
    pc_u256 product = {0};
    for (; factor; factor >>= 1) {
        if (factor & 1)
            pc_u256_add(&product, wide);
        pc_u256_add(&wide, wide);
    }
    return product;
}

double pc_u256_deviation(pc_u256 squares, pc_value sum, size_t count) {
    /* count * squares - sum^2, in integers: in floating point, like values would cancel. */
    pc_u256 whole = times(squares, count);
    pc_u256 square = pc_u256_square(sum);
    pc_uvalue high = whole.high - square.high - (whole.low < square.low);
    double excess = ldexp((double)high, 128) + (double)(whole.low - square.low);
    return count ? sqrt(excess) / (double)count : 0;
}
