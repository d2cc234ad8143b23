/* Finds, by their ancestors, which processes belong together when no launcher started them. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* The process of which this one is a fork or a multiprocessing worker, at any remove; or else this
 * one. */
long pc_main_process(void);
/* A number that process `pid` shares with the others that its parent starts on this host, and with
 * no later ones. 0 if the parent is an interactive shell, whose commands are jobs of their own. */
uint64_t pc_sibling_key(long pid);
/* Whether process `pid`, the parent of `child`, is a shell at whose prompt commands are typed. */
bool pc_is_interactive_shell(long pid, long child);
