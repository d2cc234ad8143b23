#include "writer/native/preload/sample_engine.h"

#include "base/env/sampler_env.h"
#include "writer/native/python/interpreter.h"

#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

/* `run` has put the sampler first. */
static void stop_preloading(void) {
    const char *libraries = getenv("LD_PRELOAD");
    const char *others = libraries ? strchr(libraries, ':') : NULL;
    if (others)
        setenv("LD_PRELOAD", others + 1, 1);
    else
        unsetenv("LD_PRELOAD");
}

void pc_sample_engine_start(void) {
    const char *mode = getenv(PC_SETTING_SAMPLE_ENGINE);
    if (!mode)
        return;
    if (!pc_python_last_found(&(bool){false})) {
        fprintf(stderr,
                "profconcat: the sample engine cannot read this interpreter's frames. It knows "
                "the releases of CPython 3.%d to 3.%d; try --engine cprofile\n",
                PC_PYTHON_OLDEST, PC_PYTHON_NEWEST);
        _exit(2);
    }
    if (strcmp(mode, "no-follow") == 0)
        stop_preloading();
    unsetenv(PC_SETTING_SAMPLE_ENGINE);
}
