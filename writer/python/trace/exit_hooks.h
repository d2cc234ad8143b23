/* Calls back before a process ends in a way that skips Python's exit handlers. */
#pragma once

#include <Python.h>

/* `callback` is called with the GIL before os._exit ends the process. Needs the GIL. */
void pc_before_os_exit(void (*callback)(void));

/* Called on any thread, with or without the GIL. It may wait so many seconds for others. */
typedef void pc_exit_callback(double timeout);

/* `callback` is called when C code calls exit, as Fortran's STOP does, and before MPI_Abort if
 * the caller is a library that is loaded from now on. */
void pc_before_abort(pc_exit_callback *callback);

/* A fatal signal waits a moment for `callback`, on a thread of its own. Unlike a dump from the
 * handler, this lets the interrupted thread run on until it has released the GIL. A forked child
 * calls it again. */
void pc_before_fatal_signal(pc_exit_callback *callback);
