#include "cli/terminal.h"

#include "base/env/launcher.h"
#include "base/options.h"
#include "base/vector.h"

#include <sys/ioctl.h>
#include <unistd.h>

enum { USUAL_WIDTH = 80 };

static const char *variable(const char *name) {
    const char *value = getenv(name);
    return value ? value : "";
}

static uint32_t find_width(bool is_terminal) {
    uint32_t columns;
    struct winsize size;
    if (pc_parse_count(variable("COLUMNS"), &columns, &(pc_error){0}))
        return PC_MIN(columns, PC_WIDEST_TEXT);
    if (!is_terminal)
        return 0;
    return ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col ? size.ws_col : USUAL_WIDTH;
}

static bool locale_lacks_utf8(void) {
    static const char *const names[] = {"LC_ALL", "LC_CTYPE", "LANG"};
    for (size_t i = 0; i < PC_COUNT(names); i++)
        if (*variable(names[i]))
            return !strcasestr(variable(names[i]), "utf");
    return false;
}

void pc_terminal_detect(pc_render_options *view) {
    /* mpirun gives each rank a terminal of its own, wherever the output really goes. */
    bool is_terminal = isatty(STDOUT_FILENO) && !pc_launcher_detect().name;
    view->width = find_width(is_terminal);
    view->colour = is_terminal && !*variable("NO_COLOR") && strcmp(variable("TERM"), "dumb") != 0;
    view->ascii = locale_lacks_utf8();
}
