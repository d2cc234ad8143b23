/* Counts what each simulated rank receives and allocates. */
#pragma once

/* Every rank calls this before it does anything else. */
void start_meters(int size);
int own_rank(void);
/* All ranks share one working directory, and another may have run during any transfer or sleep. */
void go_to_own_host(void);

/* Each prints a line of JSON: the calling rank's counts so far, and at the end those of all. */
void print_stage(const char *name);
void print_meters(void);
