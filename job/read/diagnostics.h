/* Finds what is wrong or odd about a merge's inputs, once they have been read. */
#pragma once

#include "job/input/file_list.h"
#include "job/input/input_file.h"
#include "job/warnings.h"
#include "mpi/topology.h"

#define PC_NOTHING_READ "no input could be read"
#define PC_NO_WANTED_RANKS "the inputs have none of the ranks that --ranks names"

/* What the resolver was given, and what it made of that. */
typedef struct {
    const pc_file_list *listing;
    const pc_decision *decisions;
    const pc_input_files *sources;
} pc_resolution;

/* Names each file that was not read whole, and returns how many files added something. */
size_t pc_diagnose_files(const pc_resolution *resolution, pc_file_statuses *statuses,
                         pc_warnings *warnings);
/* Names the ranks that are missing or stand twice. `taken` are those that the output has already.
 * False if memory ran out. */
bool pc_diagnose_ranks(const pc_merge_options *options, const pc_resolution *resolution,
                       const pc_profile *profile, const pc_rankset *taken, pc_warnings *warnings);
/* Warns of files that may be left over from an older job. */
void pc_diagnose_ages(const pc_resolution *resolution, const pc_file_statuses *statuses,
                      pc_warnings *warnings);
/* Warns if the allocation has nodes whose disks nobody searched. */
void pc_diagnose_nodes(const pc_topology *topology, const pc_merge_options *options,
                       const pc_file_list *listing, pc_warnings *warnings);
/* Warns of mixed kinds of counts and unmatched paths in the sorted `profile`. */
void pc_diagnose_profile(const pc_merge_options *options, const pc_profile *profile,
                         pc_warnings *warnings);
/* Says which options had no effect on these inputs. */
void pc_diagnose_unused_options(const pc_merge_options *options, const pc_resolution *resolution,
                                const pc_profile *profile, pc_warnings *warnings);
