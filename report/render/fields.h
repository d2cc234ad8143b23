/* Writes a report's rows of named fields for programs: as JSON objects, or as lines of CSV. Each
 * thing that several reports, the API and the page show has its one function here. */
#pragma once

#include "report/render/context.h"

/* Rows. In JSON they are the array `key`. CSV has the header `columns`, such as "file,line", and
 * each row must give those fields in that order. For text these four do nothing. */
void pc_rows_begin(pc_render_context *context, const char *key, const char *columns);
void pc_rows_end(pc_render_context *context);
void pc_row_begin(pc_render_context *context);
void pc_row_end(pc_render_context *context);

/* Single fields */

/* In CSV, text that a spreadsheet would take for a formula gets an apostrophe in front. */
void pc_put_text(pc_render_context *context, const char *key, pc_bytes text);
/* The same, but null if it is empty. */
void pc_put_name(pc_render_context *context, const char *key, pc_bytes name);
void pc_put_integer(pc_render_context *context, const char *key, pc_value number);
void pc_put_double(pc_render_context *context, const char *key, double number);
/* A time of the run, to the microsecond. */
void pc_put_seconds(pc_render_context *context, const char *key, double seconds);
void pc_put_bool(pc_render_context *context, const char *key, bool truth);
/* A value of the report's metric. */
void pc_put_value(pc_render_context *context, const char *key, pc_value value);
/* A value of any scale; null if `value` is NULL. */
void pc_put_scaled(pc_render_context *context, const char *key, const pc_value *value,
                   int64_t scale);
/* A null, which is an empty cell in CSV, for each of `keys`, such as "min,max". */
void pc_put_nulls(pc_render_context *context, const char *keys);

/* Single fields that only JSON has */

/* Left out unless it is set. */
void pc_put_flag(pc_render_context *context, const char *key, bool is_set);
/* "0-3,8". */
void pc_put_ranks(pc_render_context *context, const char *key, const pc_rankset *ranks);
/* A string of hexadecimal digits, since 64 bits may not fit a JSON reader's numbers. */
void pc_put_id(pc_render_context *context, const char *key, uint64_t id);

/* Groups of fields */

#define PC_FRAME_COLUMNS "file,line,name"
/* The page gets the frame as it is shown instead: id, name, place, file, module and waits. */
void pc_put_frame(pc_render_context *context, uint32_t frame);
/* The same in JSON, with PC_NONE for the root of all stacks. */
void pc_put_tree_frame(pc_render_context *context, uint32_t frame);

/* "calls" and, but for the page, "primitive_calls"; null if some input did not know them. */
void pc_put_calls(pc_render_context *context, const pc_stat *stat);
#define PC_FUNCTION_COLUMNS PC_FRAME_COLUMNS ",calls,primitive_calls,self,cumulative"
void pc_put_function(pc_render_context *context, pc_function function);

#define PC_SPREAD_COLUMNS "min,mean,max,stddev,min_rank,max_rank"
/* `spread` is NULL where it is not known. */
void pc_put_spread(pc_render_context *context, const pc_spread_summary *spread);

#define PC_RANK_COLUMNS "rank,state,host"
void pc_put_rank(pc_render_context *context, const pc_rank *row);

/* A metric's name under `name_key`, its "unit", and `total`. */
void pc_put_metric(pc_json_writer *json, const char *name_key, const pc_dictionary *dictionary,
                   uint32_t metric, pc_value total);
/* "unknown_ranks", if some ranks of `profile` could not have recorded the metric. */
void pc_put_unknown_ranks(pc_render_context *context, const pc_profile *profile, uint32_t metric);
/* "ranks", "metric", "unit", "total", "upper_bound", "unknown_ranks", "from" and "to", with which a
 * report's object opens. */
void pc_put_head(pc_render_context *context, uint32_t metric, pc_value total);

/* A whole report */

/* Opens it with the metric, its total and the ranks, in text or JSON. `on_paths` is for a report
 * that shows call paths, which says whether they are estimated. */
void pc_render_begin(pc_render_context *context, bool on_paths);
void pc_render_end(pc_render_context *context);
