/* The ways out of a process that pass by Python's exit handlers. */
#pragma once

#include <Python.h>

/* `last_words` is called with the GIL before os._exit ends the process. Needs the GIL. */
void pc_before_os_exit(void (*last_words)(void));

/* Called on any thread, with or without the GIL. It may wait so many seconds for others. */
typedef void pc_last_words(double patience);

/* `last_words` is called when C code calls exit, as Fortran's STOP does, and before MPI_Abort if
 * the caller is a library that is loaded from now on. */
void pc_before_abort(pc_last_words *last_words);

/* A fatal signal waits a moment for `last_words`, on a thread of their own. Unlike a dump from the
 * handler, this lets the interrupted thread run on until it has released the GIL. A forked child
 * calls it again. */
void pc_before_fatal_signal(pc_last_words *last_words);
