/* libprofconcat without the sampler: nothing happens until the program calls it. */
#include "writer/common/divert.h"
#include "writer/native/interpose.h"
#include "writer/native/process.h"

#include <pthread.h>
#include <unistd.h>

/* Within this library, the name is that of the wrapper in exit_hooks.c or exec_hooks.c. */
#define WRAPPED(name) ((pc_diverted_function){#name, name, &(void *){NULL}})

static void start(void) {
    const pc_diverted_function endings[] = {
        WRAPPED(_exit),
        WRAPPED(abort),
        WRAPPED(__assert_fail),
        WRAPPED(execl),
        WRAPPED(execle),
        WRAPPED(execlp),
        WRAPPED(execv),
        WRAPPED(execve),
        WRAPPED(execvp),
        WRAPPED(execvpe),
        WRAPPED(fexecve),
#if __GLIBC_PREREQ(2, 34)
        WRAPPED(execveat),
#endif
    };
    pc_process_start(NULL);
    pc_divert_functions(endings, PC_COUNT(endings));
}

void pc_recorder_start(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, start);
}
