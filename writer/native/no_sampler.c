/* libprofconcat without the sampler: nothing happens until the program calls it. */
#include "writer/native/process.h"

#include <pthread.h>

static void start(void) {
    pc_process_start(NULL);
}

void pc_recorder_start(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, start);
}
