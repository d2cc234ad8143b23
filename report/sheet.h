/* What the reports that list functions have in common. */
#pragma once

#include "merge/functions.h"
#include "merge/query.h"
#include "report/labels.h"
#include "report/records.h"
#include "report/units.h"

/* One report in the making. */
typedef struct {
    const pc_profile *profile;
    const pc_view *view;
    pc_buffer *out;
    uint32_t metric;
    int64_t scale;
    pc_value total;
    pc_labels labels; /* for text only */
} pc_sheet;

/* Free the sheet even if this fails. */
bool pc_sheet_init(pc_sheet *sheet, const pc_profile *profile, uint32_t metric, const pc_view *view,
                   pc_buffer *out, pc_error *err);
void pc_sheet_free(pc_sheet *sheet);

/* Opens the report. Text names the metric, its total and the ranks. JSON is left where the value
 * of `key` belongs. `on_paths` is for a report that shows call paths, and says if they are guessed.
 */
void pc_sheet_begin(const pc_sheet *sheet, const char *key, bool on_paths);
void pc_sheet_end(const pc_sheet *sheet);
/* In text, says how many of `count` rows were left out, if any. */
void pc_sheet_rest(const pc_sheet *sheet, size_t shown, size_t count, const char *noun);

/* For a report with a section for each function that matched: a section's title in text, and what
 * takes the place of pc_sheet_end. */
void pc_sheet_subject(const pc_sheet *sheet, pc_function subject, bool is_first);
void pc_sheet_end_subjects(const pc_sheet *sheet, size_t shown, size_t count);

pc_figure pc_sheet_figure(const pc_sheet *sheet, double value);
/* Two cells: the value, and its share of `whole`. */
void pc_sheet_share_cells(const pc_sheet *sheet, pc_table *table, pc_value value, pc_value whole);
/* One cell: "177/1" as in pstats, or nothing if the inputs count no calls. */
void pc_sheet_calls_cell(const pc_sheet *sheet, pc_table *table, const pc_stat *stat);

#define PC_FUNCTION_KEYS "file,line,name,calls,primitive_calls,self,cumulative"
void pc_sheet_function_fields(const pc_sheet *sheet, pc_records *records, pc_function function);
#define PC_SPREAD_KEYS "min,mean,max,stddev,min_rank,max_rank"
/* `summary` is NULL where the spread is not known. */
void pc_sheet_spread_fields(const pc_sheet *sheet, pc_records *records, const pc_summary *summary);
