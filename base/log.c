#include "base/log.h"

#include "base/text.h"

#include <stdio.h>

/* For when memory has run out: a long message is cut, and all but plain ASCII becomes '?'. */
__attribute__((format(printf, 2, 0))) static void print_ascii(const char *label, const char *format,
                                                              va_list args) {
    char line[2048];
    vsnprintf(line, sizeof line, format, args);
    for (char *c = line; *c; c++)
        if (*c < ' ' || *c > '~')
            *c = '?';
    fprintf(stderr, "profconcat: %s%s\n", label, line);
}

__attribute__((format(printf, 2, 0))) static void print_line(const char *label, const char *format,
                                                             va_list args) {
    pc_buffer line = {0};
    pc_text_vprintf_printable(&line, format, args); /* which uses a copy of `args` */
    const char *text = pc_buffer_text(&line);
    if (line.failure)
        print_ascii(label, format, args);
    else
        fprintf(stderr, "profconcat: %s%s\n", label, text);
    pc_buffer_free(&line);
}

#define PRINT_LINE(label, format)                                                                  \
    do {                                                                                           \
        va_list args;                                                                              \
        va_start(args, format);                                                                    \
        print_line(label, format, args);                                                           \
        va_end(args);                                                                              \
    } while (0)

void pc_log_error(const char *format, ...) {
    PRINT_LINE("error: ", format);
}

void pc_log_warning(const char *format, ...) {
    PRINT_LINE("warning: ", format);
}

void pc_log_note(bool quiet, const char *format, ...) {
    if (!quiet)
        PRINT_LINE("note: ", format);
}

void pc_log_info(bool quiet, const char *format, ...) {
    if (!quiet)
        PRINT_LINE("", format);
}
