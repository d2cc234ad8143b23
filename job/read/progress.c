#include "job/read/progress.h"

#include "base/clock.h"

#include <stdio.h>
#include <unistd.h>

static const double terminal_delay = 1;
static const double first_log_line = 30;

void pc_progress_start(pc_progress *progress) {
    progress->started = pc_clock_now();
}

void pc_progress_show(pc_progress *progress) {
    double elapsed = pc_clock_now() - progress->started;
    bool terminal = isatty(STDERR_FILENO);
    /* In a log the pauses double, so an hour leaves seven lines. */
    if (terminal ? elapsed < terminal_delay
                 : elapsed < first_log_line || elapsed < 2 * progress->shown)
        return;
    progress->shown = elapsed;
    progress->on_screen = terminal;
    fprintf(stderr, "%sprofconcat: %sread %zu of %zu files in %.0f s%s", terminal ? "\r" : "",
            progress->is_share ? "MPI rank 0 has " : "", atomic_load(&progress->done),
            progress->total, elapsed, terminal ? "\033[K" : "\n");
}

void pc_progress_end(pc_progress *progress) {
    if (progress->on_screen)
        fputs("\r\033[K", stderr);
    progress->on_screen = false;
}
