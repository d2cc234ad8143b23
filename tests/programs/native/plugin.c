/* Built twice, with two names for the function that works. */
#include "burn.h"

#ifndef NAME
#define NAME first_plugin
#endif

KEPT static void NAME(double seconds) {
    BURN(seconds);
}

void enter(double seconds);
void enter(double seconds) {
    NAME(seconds);
}

#ifdef EXITS
__attribute__((constructor)) static void exit_while_loading(void) {
    enter(0.2);
    exit(EXITS);
}
#endif
