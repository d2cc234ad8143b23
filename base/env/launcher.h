/* What the environment says about the launcher and the scheduler that started this process. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

typedef struct {
    const char *name; /* NULL if no launcher started this process */
    long rank;
    long size;       /* 0 if the launcher does not tell */
    bool offers_mpi; /* false if it starts copies that cannot find each other */
} pc_launcher;

pc_launcher pc_launcher_detect(void);

/* The scheduler's id of the current job, or NULL. */
const char *pc_scheduler_job(void);
/* How many nodes the current job was given, or 0. */
long pc_scheduler_nodes(void);

/* This machine's name, in `name`, which is returned. */
enum { PC_HOST_NAME_SIZE = 256 };
const char *pc_host_name(char name[PC_HOST_NAME_SIZE]);
/* How many CPUs this process may run on. */
size_t pc_cpu_count(void);
/* The value of an environment variable, or NULL if it is unset or empty. */
const char *pc_setting(const char *variable);
