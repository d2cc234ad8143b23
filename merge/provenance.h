/* Which ranks, processes and job a file or a profile has data of. Comparing two of these shows
 * whether adding them would count something twice. */
#pragma once

#include "merge/builder.h"
#include "merge/profile.h"

/* One process that wrote dumps. Each of its dumps has all that the earlier ones had. */
typedef struct {
    uint64_t id;
    int64_t covered_ms; /* by its latest dump; a final dump counts one more; 0 if filtered */
} pc_dump_process;

/* A zeroed one is empty. */
typedef struct {
    pc_rankset ranks;
    PC_VECTOR(pc_dump_process) processes; /* by id, once sorted */
    bool has_others;                      /* some data is of no known process */
    /* What all the processes share; empty if they differ. */
    char job[PC_JOB_ID_SIZE], array[PC_JOB_ID_SIZE];
    int64_t start_ms; /* of the process that began last */
} pc_provenance;

/* The process that wrote a dump. Its id is 0 if the origin does not tell. */
pc_dump_process pc_origin_process(const pc_origin *origin);

void pc_provenance_free(pc_provenance *provenance);

/* These are false if memory ran out. */
bool pc_provenance_of_profile(pc_provenance *provenance, const pc_profile *profile);
/* Adds `more`, and leaves the processes unsorted. */
bool pc_provenance_add(pc_provenance *provenance, const pc_provenance *more);
void pc_provenance_sort(pc_provenance *provenance);

/* Adds it as fields such as "ranks=0-63 job=4711.2 start=... processes=...". */
void pc_provenance_format(const pc_provenance *provenance, pc_buffer *out);
/* Fills the zeroed `provenance` from a line with such fields, and passes over any others. */
bool pc_provenance_parse(pc_provenance *provenance, pc_bytes line, pc_error *err);

/* Stores all but the ranks in the dump's notes, which carry it through any merge. */
bool pc_builder_note_provenance(pc_builder *dump, const pc_provenance *provenance, pc_error *err);
/* Adds the notes of the dump's origin. With neither that nor a provenance, it notes that the data
 * is of no known process. */
bool pc_builder_note_origin(pc_builder *dump, pc_error *err);
/* The latter, for the values of a whole profile. */
bool pc_values_note_unknown_process(pc_values *values, pc_dictionary *dictionary, pc_error *err);
/* Notes that samples were left out, so that the values stand for no stretch of their processes. */
void pc_values_note_filtered(pc_values *values, const pc_dictionary *dictionary);

/* The functions below take sorted ones. */

/* NULL if the process is not among them. */
const pc_dump_process *pc_provenance_find(const pc_provenance *provenance, uint64_t id);
bool pc_provenance_overlaps(const pc_provenance *a, const pc_provenance *b);
/* Whether `whole` provably has all the data of `part`. */
bool pc_provenance_covers(const pc_provenance *whole, const pc_provenance *part);
/* Whether both are of one job, or of tasks of one array. */
bool pc_provenance_same_job(const pc_provenance *a, const pc_provenance *b);
/* Whether `late` is more of the job in `old`, and `old` has none of it. Without origins only the
 * numbers can tell, and only if they are `firm`: taken from %d, and not from the files' order. */
bool pc_provenance_continues(const pc_provenance *late, bool firm, const pc_provenance *old);
