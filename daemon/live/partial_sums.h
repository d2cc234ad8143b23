/* Keeps a sum of dumps in which any one can be replaced.
 *
 * Minima and maxima cannot be subtracted, so each file's last reading is kept, and the files are
 * added up in a few parts; a change recomputes only its part. All parts share one dictionary, and
 * the files go through the same ingest as in a batch merge. One thread uses the sums at a time.
 *
 * The caller numbers files, groups and subtotals, each from 0 and without large gaps. */
#pragma once

#include "daemon/live/cached_dump.h"
#include "job/input/input_file.h"
#include "job/options.h"

/* Beside the PC_KEEP_ flags of a merge, for pc_partial_sums_detail: the intervals of plain dumps
 * that were rewritten. The usual sum lacks them, so that it has the bytes of a batch merge. */
enum { PC_KEEP_REWRITE_TIMES = 1 << 14 };

typedef struct pc_partial_sums pc_partial_sums;

/* Borrows `options`. NULL with `err` set on failure. */
pc_partial_sums *pc_partial_sums_create(const pc_merge_options *options, pc_error *err);
/* `tree` may be NULL. */
void pc_partial_sums_destroy(pc_partial_sums *sums);

/* Reads `in` as `format`, or as whatever it is if that is NULL, into the zeroed `cached`, which the
 * caller frees either way. The sum does not change. If it is cut, `err` says where. */
bool pc_partial_sums_read(pc_partial_sums *sums, pc_stream *in, const pc_format *format,
                          pc_cached_dump *cached, pc_error *err);

/* The file's last reading, or NULL. */
const pc_cached_dump *pc_partial_sums_file(const pc_partial_sums *sums, uint32_t file);
/* Takes the fingerprint of a file that has been read, and adds its marker if it is a merged one. */
bool pc_partial_sums_describe(pc_partial_sums *sums, uint32_t file, pc_buffer *marker,
                              pc_fingerprint *fingerprint, pc_error *err);
pc_cached_dump_state pc_partial_sums_file_state(const pc_partial_sums *sums, uint32_t file);
/* Leaves the file's last reading in `cached`. Swapping that back cannot fail. */
bool pc_partial_sums_swap_file(pc_partial_sums *sums, uint32_t file, pc_cached_dump *cached,
                               pc_error *err);
/* Takes `cached` over, also on failure. */
bool pc_partial_sums_set_file(pc_partial_sums *sums, uint32_t file, pc_cached_dump *cached,
                              pc_error *err);
/* The same for a watched file that was written at `time`, in Unix nanoseconds. */
bool pc_partial_sums_rewrite_file(pc_partial_sums *sums, uint32_t file, pc_cached_dump *cached,
                                  int64_t time, pc_error *err);
/* Whether the file is a plain dump of which several versions have been seen. */
bool pc_partial_sums_has_rewrites(const pc_partial_sums *sums, uint32_t file);
/* Says which files make up one rank: the `index` of each source. A file counts only in a group. */
bool pc_partial_sums_set_group(pc_partial_sums *sums, uint32_t group, const pc_input_file *sources,
                               size_t count, pc_error *err);
/* Replaces a sum that was made elsewhere. NULL stands for an empty one. */
bool pc_partial_sums_set_subtotal(pc_partial_sums *sums, uint32_t subtotal,
                                  const pc_profile *profile, pc_error *err);

/* Whether the sum may differ from the last one. */
bool pc_partial_sums_changed(const pc_partial_sums *sums);
/* Fills `sorted`, which the caller frees either way. */
bool pc_partial_sums_sum(pc_partial_sums *sums, pc_profile *sorted, pc_error *err);
/* The same from scratch, with more PC_KEEP_ flags, and with `more` (or NULL) for the subtotals.
 * It fails once `*is_cancelled` (or NULL) is set, but only between ranks: base/cancel.h could end
 * it within one, and spoil the state that later sums share. */
bool pc_partial_sums_detail(pc_partial_sums *sums, unsigned keep, const pc_profile *more,
                            const _Atomic bool *is_cancelled, pc_profile *sorted, pc_error *err);
