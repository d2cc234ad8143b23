/* Names the notes that readers attach and writers and reports look for. The names are stored in
 * .pcprof files, so they never change meaning. A note has a name, a text and a number; a part that
 * is not mentioned here is empty or 0. Counts are scaled by PC_ONE and times by PC_SECOND. */
#pragma once

/* On nodes, summed unless said otherwise. */

/* Text: a metric's name. Number: a line. How much of that metric passed through that line of the
 * node's function. */
#define PC_NOTE_LINE "line"
/* Text: "jit", "native", "gc:minor", "gc:major", "tracing" or "blackhole". How many samples ended
 * at the node in that state. */
#define PC_NOTE_STATE "state"
/* Number: the address of machine code that a JIT made. How many samples ran it at this node. */
#define PC_NOTE_JITCODE "jitcode"
/* Text: the class of `self` or `cls`. The inclusive time spent with that class. */
#define PC_NOTE_CLASS "class"
/* The inclusive time for which the frame asked to be hidden (__tracebackhide__). */
#define PC_NOTE_HIDDEN "hidden"
/* Text: a metric's name. Number: a line of the parent's function. How much of that metric came to
 * the node from that line. */
#define PC_NOTE_CALL_LINE "call_line"
/* The node is a thread, not a function. Its inclusive time. */
#define PC_NOTE_THREAD "thread"
/* Least: profiling began in this frame, at that Unix time. */
#define PC_NOTE_START_FRAME "start_frame"
/* Present if the node's place in the tree was estimated from function stats. */
#define PC_NOTE_ESTIMATED "estimated"

/* On the root. Those with no text and no number are also kept in each rank's row. */

/* Least: when profiling began, as Unix time. */
#define PC_NOTE_START "start"
/* Summed: the wall-clock time that the dump covers. */
#define PC_NOTE_DURATION "duration"
/* Greatest: how many ranks the job had, or 0 if its writers did not know. */
#define PC_NOTE_WORLD_SIZE "world_size"
/* Least: 1 if a writer made the dump as its rank ended in good order, and 0 if before that. */
#define PC_NOTE_FINAL "final"
/* Greatest. Number: the id of a process (merge/provenance.h). The time that its dump covers. The
 * number -1 says that some data is of no known process. */
#define PC_NOTE_PROCESS "process"
/* Greatest. Text: the id of those processes' job. Number: 1. When its last process began. */
#define PC_NOTE_JOB "job"
/* Text: the id of that job's array, or empty. Number: 1. */
#define PC_NOTE_ARRAY "array"
/* Summed: the CPU time that the process used meanwhile. */
#define PC_NOTE_CPU_TIME "cpu_time"
/* Summed: the time of the rank's GPUs, from each one's first activity to its last. Each instant
 * counts for the first of these four that went on. */
#define PC_NOTE_DEVICE_COMPUTE "device_compute"
#define PC_NOTE_DEVICE_COMMUNICATION "device_communication"
#define PC_NOTE_DEVICE_MEMORY "device_memory"
#define PC_NOTE_DEVICE_IDLE "device_idle"
/* Greatest: the time between periodic dumps. Absent if there are none. */
#define PC_NOTE_DUMP_EVERY "dump_every"
/* Greatest: the time between samples. */
#define PC_NOTE_PERIOD "period"
/* Greatest: the CPU time that a stack stands for, averaged over the CPU time. It exceeds the period
 * if samples came late or unevenly, as on a busy node. */
#define PC_NOTE_ACTUAL_PERIOD "actual_period"
/* Least: the shortest time between samples. */
#define PC_NOTE_LEAST_PERIOD "least_period"
/* Greatest. Text: "TYPE:UNIT" of the events that pprof sampled. How many lie between samples. */
#define PC_NOTE_EVENT_PERIOD "event_period"
/* Least. Text: a program's name, command line or other description. When that program started. */
#define PC_NOTE_PROGRAM "program"
/* Text: the name of the metric that the producer would show first. */
#define PC_NOTE_DEFAULT_METRIC "default_metric"
/* Text: the format of an input, such as "pstats". How many files had it. */
#define PC_NOTE_FORMAT "format"
/* Text: "pstats". Present if a dict had the entry by which Python 3.15 knows sampled stats. */
#define PC_NOTE_SAMPLED_MARKER "sampled_marker"
/* Text: "NAME:UNIT" of what stands for the times in stats that were written from such a metric. */
#define PC_NOTE_STATS_METRIC "stats_metric"
/* Text: a directory under which all code is library code. */
#define PC_NOTE_LIBRARY_PREFIX "library_prefix"
/* Summed. Text and number: the function and line of the outermost frame in a file's first stack,
 * which vmprof makes the root of its tree. How many files began there. */
#define PC_NOTE_FIRST_FRAME "first_frame"
/* Greatest. Text and number: the function and line of a frame that is machine code. Always 1. */
#define PC_NOTE_NATIVE_FRAME "native_frame"
/* Least. Text: an entry of sys.path. Its place in that list. */
#define PC_NOTE_SEARCH_PATH "search_path"

/* The metric of the time that kernels and copies took on a GPU, in seconds. */
#define PC_METRIC_DEVICE "device"

/* The names of a rank's series (merge/time_series.h). */

/* At: the sample's index. Value: its time. Node: its stack. Kept only on request. */
#define PC_SERIES_TIMELINE "timeline"
/* At: nanoseconds since the start. Value: resident bytes. Node: the stack then, or PC_ROOT. */
#define PC_SERIES_RESIDENT "resident"
/* The same for the bytes that the program holds allocated. */
#define PC_SERIES_HEAP "heap"
