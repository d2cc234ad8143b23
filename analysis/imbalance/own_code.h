/* Tells a program's own functions from those of its libraries and its language's run time. */
#pragma once

#include "merge/dictionary.h"

typedef enum {
    PC_RUNTIME_CODE, /* the C and C++ libraries, OpenMP, Python's built-ins and standard library */
    PC_LIBRARY_CODE, /* installed packages and shared libraries */
    PC_INSTALLED_CODE, /* an installed program, which leaves the work to its libraries */
    PC_OWN_CODE,
} pc_code_owner;

pc_code_owner pc_code_owner_of(pc_bytes file, pc_bytes name);

/* A call path as the program's author sees it. */
typedef struct {
    /* The innermost function of the program itself, or failing that of a library; else PC_NONE. */
    uint32_t caller;
    /* The call by which the path last enters the run time, such as `usleep`; else the last frame.
     */
    uint32_t call;
    pc_code_owner owner;  /* of the last frame */
    bool caller_is_own;   /* and no library's */
    bool is_in_program;   /* unlike the threads that MPI or an idle pool keep to themselves */
    bool is_under_openmp; /* some frame is of the OpenMP run time */
} pc_call_site;

/* One for each node, which the caller frees; NULL if memory ran out. */
pc_call_site *pc_call_sites(const pc_dictionary *dictionary);
