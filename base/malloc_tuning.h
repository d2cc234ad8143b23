/* Tunes the C library's allocator for a process that works hard and briefly. */
#pragma once

/* Call it first in main(). */
void pc_malloc_tune(void);
/* Gives freed memory back, between two steps that each need much, in pieces of other sizes. */
void pc_malloc_release(void);
