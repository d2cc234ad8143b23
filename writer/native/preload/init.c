/* The sampler starts when it is loaded. */
#include "writer/native/preload/blocked.h"
#include "writer/native/preload/mappings.h"
#include "writer/native/preload/sample_engine.h"
#include "writer/native/preload/sampler.h"
#include "writer/native/preload/symbolize.h"
#include "writer/native/preload/symbols.h"
#include "writer/native/process.h"

#include <errno.h>
#include <pthread.h>

static void restart(void) {
    pc_mappings_forget();
    pc_sampler_restart();
}

static void start(void) {
    static pc_sampling sampling = {.locate = pc_mappings_locate,
                                   .name = pc_symbolize,
                                   .name_lines = pc_symbolize_lines,
                                   .frames = pc_symbolize_frames,
                                   .find_blocked = pc_blocked_find,
                                   .find_own = pc_sampler_find_own,
                                   .restart = restart};
    int saved = errno;
    sampling.period_ns = pc_sampler_start();
    pc_sample_engine_start();
    pc_symbols_prepare();
    pc_process_start(&sampling);
    pc_sampler_add_thread(0);
    errno = saved;
}

void pc_recorder_start(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, start);
}

__attribute__((constructor)) static void on_load(void) {
    pc_recorder_start();
    pc_sampler_add_thread(0); /* another library's thread may have been first */
}
