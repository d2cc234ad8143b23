/* Keeps one process's dump on the disk while the program runs: see docs/writers.md.
 *
 * Once started, nothing here fails or ends the program. What goes wrong is one warning.
 * The library also has what its CMakeLists.txt lists of base/. */
#pragma once

#include "base/env/origin.h"
#include "writer/common/output.h"

typedef struct pc_writer pc_writer;

typedef enum {
    PC_DUMP_PERIODIC, /* on the writer's thread */
    PC_DUMP_SIGNAL,   /* the same, while some thread stands still in a handler, locks and all */
    PC_DUMP_ASKED,    /* on the thread that calls pc_writer_dump */
    PC_DUMP_LAST,     /* the same, when the process may be about to end, as before MPI_Abort */
    PC_DUMP_EXEC,     /* the same before an exec. It is marked as final and holds back the periodic
                       * dumps, so dump again if the exec fails */
    PC_DUMP_FINAL,    /* on the thread that calls pc_writer_finish */
} pc_dump_reason;

#define PC_WRITER_OUTPUT "prof.%d"
enum { PC_WRITER_EVERY = 30 };

typedef struct {
    const char *output; /* with %d, %04d, %h, %j and %%; NULL for PC_WRITER_OUTPUT */
    const char *push;   /* a daemon's connection file, or NULL */
    double every;       /* seconds; with 0 there are no periodic dumps */
    bool dumps_on_signal;
    bool is_child; /* a process that a rank started with exec: its name gets .pidN */
    pc_origin_place place;

    /* In a signal handler, before and after its thread waits for a dump. May be NULL. */
    void (*on_waiting)(bool is_waiting);

    /* The two callbacks never run at the same time, and run with all signals blocked. If one
     * fails, that dump is left out, with a warning unless `err->code` is left at PC_OK. */
    void *context;
    /* Notes the present state, quickly: all ranks do so at one instant. May be NULL. Another
     * snapshot may come before this one is written. */
    bool (*snapshot)(void *context, pc_dump_reason reason, pc_error *err);
    /* Adds the last snapshot to the empty `out`, without its origin. */
    bool (*write)(void *context, pc_buffer *out, pc_error *err);
} pc_writer_options;

/* Makes the directory and starts the thread. It copies `options`.
 * NULL only if memory ran out or the options make no sense. A process has one writer at a time,
 * which is never freed, so that late calls are harmless. */
pc_writer *pc_writer_start(const pc_writer_options *options, pc_error *err);

/* To give programs that this one starts the same job and rank, put its line in PC_SETTING_ORIGIN.
 */
const pc_origin *pc_writer_origin(const pc_writer *writer);
/* False for NULL, and in a forked child that has not resumed it. */
bool pc_writer_is_ours(const pc_writer *writer);

/* The next two first wait for a dump that is under way, so hold no lock (such as the GIL) that the
 * callbacks take. They wait up to two seconds for a push, and say whether the file was written. */

/* Dumps now, for PC_DUMP_ASKED, _LAST or _EXEC. The first does not wait for the push. */
bool pc_writer_dump(pc_writer *writer, pc_dump_reason reason);
/* Writes the final dump and ends the threads, the ticker's too. No callback runs afterwards. The
 * writer's thread calls it by itself if all of the program's have ended. */
bool pc_writer_finish(pc_writer *writer);

/* In a forked child the writer does nothing until this is called, from a pthread_atfork handler or
 * later; it then writes NAME.pidN. First forget what the parent measured. A callback may have been
 * running on another thread at the fork. */
void pc_writer_resume_in_child(pc_writer *writer);
