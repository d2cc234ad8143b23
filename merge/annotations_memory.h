/* Names the metrics and notes of memory profiles. As in merge/annotations.h, these names are stored
 * in .pcprof files, and counts and bytes are scaled by PC_ONE. */
#pragma once

#include "merge/annotations.h"

/* What was allocated at a rank's high watermark, and what was still allocated at its end. */
#define PC_METRIC_PEAK_BYTES "peak_bytes"
#define PC_METRIC_PEAK_ALLOCATIONS "peak_allocations"
#define PC_METRIC_LEAKED_BYTES "leaked_bytes"
#define PC_METRIC_LEAKED_ALLOCATIONS "leaked_allocations"

/* The frame of memory that was allocated outside any Python function. */
#define PC_NO_STACK "<no stack>"
/* With --split-threads, a child of the root is called "thread 2" or "thread 2: NAME". */
#define PC_THREAD_PREFIX "thread "

/* Of all allocations, freed or not; summed. On the root they are totals, which an aggregated
 * capture lacks. On a child of the root they count what that line allocated, whoever called it. */
#define PC_NOTE_ALLOCATIONS "allocations"
#define PC_NOTE_ALLOCATED_BYTES "allocated_bytes"

/* The rest are on the root. */

/* Summed. Text: an allocator, such as "malloc". How many allocations it made. */
#define PC_NOTE_ALLOCATOR "allocator"
/* Summed. Text: PC_SIZE_EXACT or PC_SIZE_ROUNDED. Number: a size. How many allocations had it. */
#define PC_NOTE_ALLOCATION_SIZE "allocation_size"
#define PC_SIZE_EXACT "exact"
#define PC_SIZE_ROUNDED "rounded"
/* Greatest: the size of the largest allocation. */
#define PC_NOTE_LARGEST_ALLOCATION "largest_allocation"
/* Greatest: the time from the start to the last memory sample before the high watermark. */
#define PC_NOTE_PEAK_TIME "peak_time"
/* Summed: how many captures saw only pymalloc's arenas, and not the objects in them. */
#define PC_NOTE_UNTRACED_PYMALLOC "untraced_pymalloc"
