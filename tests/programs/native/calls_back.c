/* A library that Python calls, and that calls Python. */
#include "burn.h"

void spin(double seconds);
int call_back(void (*function)(void));

void spin(double seconds) {
    BURN(seconds);
}

int call_back(void (*function)(void)) {
    function();
    return 1;
}
