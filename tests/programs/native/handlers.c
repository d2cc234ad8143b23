/* A library that sets a handler for the signal $SIGNAL as it is loaded, in the manner $MANNER. */
#include "burn.h"

#include <signal.h>
#include <unistd.h>

static struct sigaction previous;

static void note(int number) {
    if (write(STDOUT_FILENO, "handled\n", 8) != 8)
        _exit(number);
}

/* Calls the previous handler, if there was one. */
static void chain(int number) {
    note(number);
    if (previous.sa_handler != SIG_DFL && previous.sa_handler != SIG_IGN)
        previous.sa_handler(number);
}

/* Does whatever would have happened without this library. */
static void chain_or_die(int number) {
    chain(number);
    if (previous.sa_handler == SIG_DFL) {
        signal(number, SIG_DFL);
        raise(number);
    }
}

static void raise_again(int number) {
    note(number);
    raise(number);
}

static void restore_and_raise(int number) {
    sigaction(number, &previous, NULL);
    raise_again(number);
}

__attribute__((constructor)) static void install(void) {
    const char *manner = getenv("MANNER");
    const char *digits = getenv("SIGNAL");
    CHECK(manner && digits);
    int number = (int)strtol(digits, NULL, 10);
    struct sigaction action = {.sa_handler = note};
    CHECK(sigaction(number, NULL, &previous) == 0);
    if (strcmp(manner, "if_default") == 0 && previous.sa_handler != SIG_DFL)
        return;
    if (strcmp(manner, "chain") == 0)
        action.sa_handler = chain;
    if (strcmp(manner, "chain_or_die") == 0)
        action.sa_handler = chain_or_die;
    if (strcmp(manner, "restore") == 0)
        action.sa_handler = restore_and_raise;
    if (strcmp(manner, "once") == 0)
        action = (struct sigaction){.sa_handler = raise_again, .sa_flags = (int)SA_RESETHAND};
    if (strcmp(manner, "ignore") == 0)
        action.sa_handler = SIG_IGN;
    if (strcmp(manner, "signal") == 0)
        previous.sa_handler = signal(number, chain_or_die);
    else
        CHECK(sigaction(number, &action, NULL) == 0);
}
