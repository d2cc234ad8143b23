/* Tells the user what is wrong or odd about a job's inputs, once they have been read. */
#pragma once

#include "job/input/file_list.h"
#include "job/read/file_status.h"
#include "mpi/topology.h"

/* Names each file that was not read whole. Sets `*incomplete` if there is any, and returns how many
 * files added something. */
size_t pc_diagnose_files(const pc_merge_options *options, const pc_file_list *listing,
                         pc_file_statuses *statuses, bool *incomplete);
/* The size that the dumps say their job had. 0 if they do not, or if just one file was asked for.
 */
uint32_t pc_diagnose_world_size(const pc_input_files *sources, const pc_profile *profile);
/* Reports gaps in the rank numbers, which set `*incomplete` under --expect-ranks or a `world_size`.
 * `present` has the ranks that are known beyond those of the sources. False if memory ran out. */
bool pc_diagnose_ranks(const pc_merge_options *options, const pc_file_list *listing,
                       const pc_rankset *present, uint32_t world_size, bool *incomplete);
/* Warns of ranks that several planned groups have, or that are `taken` already. */
void pc_diagnose_repeats(const pc_merge_options *options, const pc_input_files *sources,
                         const pc_rankset *taken);
/* Warns of files that may be left over from an older job. */
void pc_diagnose_ages(const pc_file_list *listing, const pc_file_statuses *statuses);
/* Warns if the allocation has nodes whose disks nobody searched. */
void pc_diagnose_nodes(const pc_topology *topology, const pc_merge_options *options,
                       const pc_file_list *listing);
/* Warns of mixed kinds of counts and unmatched paths in the sorted `profile`. */
void pc_diagnose_profile(const pc_merge_options *options, const pc_profile *profile);
