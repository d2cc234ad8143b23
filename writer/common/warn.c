#include "writer/common/warn.h"

#include "base/text.h"
#include "writer/common/threads.h"

#include <unistd.h>

#define WARNING "profconcat: warning: "

static atomic_bool is_silent;

void pc_warn_silence(void) {
    is_silent = true;
}

void pc_warn_once(atomic_bool *has_warned, const char *format, ...) {
    if (atomic_exchange(has_warned, true) || is_silent)
        return;
    pc_buffer line = {0};
    pc_buffer_add_text(&line, WARNING);
    va_list args;
    va_start(args, format);
    pc_text_vprintf_printable(&line, format, args);
    va_end(args);
    pc_buffer_add_byte(&line, '\n');
    pc_bytes text =
        line.failure
            ? pc_bytes_of(WARNING "out of memory, so the profile may be incomplete or missing\n")
            : pc_buffer_bytes(&line);
    pc_signal_pause pause = pc_signals_pause();
    /* In one write, so that the lines of ranks do not mix. There is nowhere to report a failure. */
    (void)!write(STDERR_FILENO, text.data, text.len);
    pc_signals_resume(&pause);
    pc_buffer_free(&line);
}
