/* libprofconcat: named regions and counters in a program's own code.
 *
 * The first call starts a thread that keeps this rank's profile on the disk: the file that
 * PROFCONCAT_OUTPUT names (default prof.%d), written every PROFCONCAT_EVERY seconds, at exit and
 * before a signal ends the process. Under `profconcat run`, regions join the samples in that
 * command's file.
 *
 * Any thread may call these functions, but no signal handler may. Names are copied. A mistake, or
 * a file that cannot be written, draws one warning and never ends the program. */
#ifndef PROFCONCAT_H
#define PROFCONCAT_H

#ifdef __cplusplus
extern "C" {
#endif

/* Opens a region inside the one that this thread has open. */
void profconcat_begin(const char *name);

/* Closes the region that this thread opened last. */
void profconcat_end(void);

/* Adds to a counter of this thread's open region. `name` is a metric, such as "flops", and may end
 * in a unit, as in "read:bytes". */
void profconcat_count(const char *name, double amount);

/* Writes the profile now, open regions included. Returns 0, or -1 if it was not written. */
int profconcat_dump(void);

#ifdef __GNUC__
/* A region from here to the end of the block, however that is left. */
#define PROFCONCAT_REGION(name)                                                                    \
    __attribute__((cleanup(profconcat_leave_), unused)) const int PROFCONCAT_GUARD_(__COUNTER__) = \
        (profconcat_begin(name), 0)

#define PROFCONCAT_GUARD_(number) PROFCONCAT_JOIN_(profconcat_region_, number)
#define PROFCONCAT_JOIN_(a, b) a##b

static __inline__ void profconcat_leave_(const int *guard) {
    (void)guard;
    profconcat_end();
}
#endif

#ifdef __cplusplus
}
#endif
#endif
