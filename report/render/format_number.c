#include "report/render/format_number.h"

#include <math.h>
#include <stdio.h>

/* Three significant digits, or all that precede the point, in groups of three. */
static pc_figure with_unit(double number, bool whole, const char *unit) {
    enum { LONGEST = 24 };
    pc_figure figure;
    double size = fabs(number);
    int decimals = whole || size >= 99.95 ? 0 : size >= 9.995 ? 1 : 2;
    char digits[LONGEST + 1];
    if (size >= 1e21 || (size > 0 && size < 0.1))
        snprintf(digits, sizeof digits, "%.3g", size);
    else
        snprintf(digits, sizeof digits, "%.*f", decimals, size);
    size_t leading = strspn(digits, "0123456789");
    size_t len = 0;
    if (number < 0)
        figure.text[len++] = '-';
    for (size_t at = 0; digits[at]; at++) {
        if (at && at < leading && (leading - at) % 3 == 0)
            figure.text[len++] = ',';
        figure.text[len++] = digits[at];
    }
    snprintf(figure.text + len, sizeof figure.text - len, "%s", unit);
    return figure;
}

pc_figure pc_figure_seconds(double seconds) {
    static const char *const units[] = {" s", " ms", " us", " ns"};
    size_t unit = 0;
    for (; seconds != 0 && fabs(seconds) < 0.9995 && unit + 1 < PC_COUNT(units); unit++)
        seconds *= 1000;
    return with_unit(seconds, seconds == 0, seconds == 0 ? "" : units[unit]);
}

pc_figure pc_figure_bytes(double bytes) {
    static const char *const units[] = {" B", " KiB", " MiB", " GiB", " TiB", " PiB", " EiB"};
    size_t unit = 0;
    for (; fabs(bytes) >= 1023.5 && unit + 1 < PC_COUNT(units); unit++)
        bytes /= 1024;
    return with_unit(bytes, unit == 0 && bytes == floor(bytes), units[unit]);
}

pc_figure pc_figure_count(double count) {
    return with_unit(count, count == floor(count), "");
}

pc_figure pc_figure_of(const pc_dictionary *dictionary, uint32_t metric, double value) {
    pc_bytes unit = pc_metric_unit(dictionary, metric);
    double number = value / (double)pc_metric_scale(dictionary, metric);
    if (pc_bytes_is(unit, "seconds"))
        return pc_figure_seconds(number);
    return pc_bytes_is(unit, "bytes") ? pc_figure_bytes(number) : pc_figure_count(number);
}

pc_figure pc_figure_percent(double part, double whole) {
    pc_figure figure = {"-"};
    if (whole != 0)
        snprintf(figure.text, sizeof figure.text, "%.1f%%", fabs(100 * part / whole));
    return figure;
}

pc_bytes pc_unit_word(const pc_dictionary *dictionary, uint32_t metric) {
    pc_bytes unit = pc_metric_unit(dictionary, metric);
    if (pc_bytes_is(unit, "seconds") || pc_bytes_is(unit, "bytes"))
        return pc_bytes_of("");
    return pc_bytes_is(unit, "count") ? pc_metric_name(dictionary, metric) : unit;
}
