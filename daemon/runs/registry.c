#include "daemon/runs/registry.h"

#include "base/clock.h"
#include "base/log.h"
#include "base/lower_bound.h"
#include "base/text.h"

#include <math.h>

enum { DAY = 86400 };
static const double idle_seconds = 600;
/* A run that is asked for again within this time stays loaded, since each upload of a running job
 * would otherwise read all the earlier ones. */
static const double demand_seconds = 30;

/* Names */

/* The place of `name` in `by_name`, or where it would go. */
static size_t place_of(const pc_runs *runs, pc_bytes name, bool *found) {
    size_t low = PC_LOWER_BOUND(
        runs->by_name.len, i,
        pc_bytes_compare(pc_bytes_of(runs->by_name.items[i]->record.name), name) < 0);
    *found = low < runs->by_name.len && pc_bytes_is(name, runs->by_name.items[low]->record.name);
    return low;
}

static bool is_allowed(const pc_runs *runs, pc_bytes name) {
    pc_error ignored; /* after a failed search nothing is allowed */
    if (runs->allow && !pc_regex_search(runs->allow, name))
        return false;
    if (!runs->deny)
        return true;
    return !pc_regex_search(runs->deny, name) && pc_regex_check(runs->deny, &ignored);
}

bool pc_runs_check_name(const pc_runs *runs, pc_bytes name, pc_error *err) {
    if (!pc_check_path_name("run", name, err))
        return false;
    if (is_allowed(runs, name) || pc_runs_find(runs, name))
        return true;
    return pc_fail(err, PC_ERR_UNSUPPORTED, "--allow or --deny rules out the name '%.*s'",
                   PC_BYTES_ARGS(name));
}

bool pc_run_is_shown(const pc_run *run) {
    return run->is_watched || (run->exists && is_allowed(run->runs, pc_bytes_of(run->record.name)));
}

pc_run *pc_runs_find(const pc_runs *runs, pc_bytes name) {
    bool found;
    size_t place = place_of(runs, name, &found);
    return found && pc_run_is_shown(runs->by_name.items[place]) ? runs->by_name.items[place] : NULL;
}

pc_run *pc_runs_default(const pc_runs *runs) {
    return pc_runs_find(runs, pc_bytes_of(PC_DEFAULT_RUN));
}

pc_run *pc_runs_find_id(const pc_runs *runs, int64_t id) {
    for (size_t i = 0; i < runs->by_name.len; i++)
        if (runs->by_name.items[i]->record.id == id && pc_run_is_shown(runs->by_name.items[i]))
            return runs->by_name.items[i];
    return NULL;
}

static pc_run_record new_record(int64_t id, pc_bytes name) {
    pc_run_record record = {.id = id, .summary = PC_NO_SUMMARY};
    record.created = record.updated = pc_unix_time();
    pc_label_set(record.name, sizeof record.name, name);
    return record;
}

pc_run *pc_runs_get(pc_runs *runs, pc_bytes name) {
    bool found;
    size_t place = place_of(runs, name, &found);
    if (found)
        return runs->by_name.items[place];
    /* NOLINTNEXTLINE(bugprone-sizeof-expression): a vector of pointers */
    pc_run *run = PC_RESERVE(runs->by_name, runs->by_name.len + 1) ? malloc(sizeof *run) : NULL;
    if (!run)
        return NULL;
    *run = (pc_run){.runs = runs,
                    .record = new_record(++runs->last_id, name),
                    .batch = {.contents = {&runs->merge_options}}};
    for (size_t i = runs->by_name.len++; i > place; i--)
        runs->by_name.items[i] = runs->by_name.items[i - 1];
    runs->by_name.items[place] = run;
    return run;
}

static void unload(pc_run *run) {
    pc_upload_set_clear(&run->batch.contents);
    pc_snapshot_release(run->snapshot);
    run->snapshot = NULL;
    run->batch.is_loaded = run->is_in_demand = false;
    run->unloaded = pc_clock_now();
}

static void free_run(pc_run *run) {
    unload(run);
    pc_snapshot_release(run->watched);
    pc_history_free(&run->history);
    pc_buffer_free(&run->totals);
    free(run);
}

static void remove_run(pc_run *run) {
    pc_runs *runs = run->runs;
    size_t place = place_of(runs, pc_bytes_of(run->record.name), &(bool){false});
    for (runs->by_name.len--; place < runs->by_name.len; place++)
        runs->by_name.items[place] = runs->by_name.items[place + 1];
    free_run(run);
}

/* Batches */

/* Whether the outputs are written from it. */
static bool is_saved(const pc_run *run) {
    return strcmp(run->record.name, PC_DEFAULT_RUN) == 0;
}

static bool can_be_unloaded(const pc_run *run) {
    return run->runs->store && run->exists && run->snapshot && !run->is_busy && !is_saved(run);
}

/* About what its snapshot, its partial sums and their dictionary take. */
static uint64_t loaded_size(const pc_run *run) {
    enum { PER_ID = 450, PER_ROW = 2500 };
    const pc_profile *profile = &run->snapshot->profile;
    const pc_dictionary *ids = &profile->dictionary;
    return (ids->frames.len + ids->edges.len + ids->nodes.len + ids->notes.len) * (uint64_t)PER_ID +
           profile->rows.len * (uint64_t)PER_ROW + run->batch.contents.kept_body.len;
}

/* Leaves runs to the store, those first that were used longest ago. The last one used stays. */
static void keep_within_memory(pc_runs *runs) {
    double now = pc_clock_now();
    for (;;) {
        uint64_t size = 0;
        size_t count = 0;
        pc_run *oldest = NULL;
        for (size_t i = 0; i < runs->by_name.len; i++) {
            pc_run *run = runs->by_name.items[i];
            if (!can_be_unloaded(run))
                continue;
            size += loaded_size(run);
            count++;
            bool is_spared = run->is_in_demand && now < run->used + demand_seconds;
            if (!is_spared && (!oldest || run->used < oldest->used))
                oldest = run;
        }
        if (size <= runs->options->memory_limit || count < 2 || !oldest)
            return;
        unload(oldest);
    }
}

void pc_run_note_use(pc_run *run) {
    run->used = pc_clock_now();
    run->is_in_demand |=
        !run->snapshot && run->unloaded && run->used < run->unloaded + demand_seconds;
}

/* Takes `snapshot` over. */
static void set_snapshot(pc_run *run, pc_snapshot *snapshot, bool is_change) {
    pc_snapshot_release(run->snapshot);
    run->snapshot = snapshot;
    run->totals.len = 0;
    if (snapshot && (is_change || !run->history.seen)) {
        run->record.summary = snapshot->summary;
        pc_history_add(&run->history, (pc_history_point){run->record.updated, run->record.epoch,
                                                         snapshot->totals});
    }
    if (is_change)
        run->runs->changed(run->runs->context, run);
}

static void run_batch(pc_work *work) {
    pc_run *run = (pc_run *)work;
    pc_batch_run(&run->batch, run->runs->store, run->runs->options->body_limit);
}

static void end_batch(pc_work *work);

static void begin_batch(pc_run *run) {
    pc_batch *batch = &run->batch;
    pc_task *last = batch->tasks = run->first;
    for (size_t count = 1; last && last->next && count < PC_BATCH_MAX; count++) {
        if (last->kind == PC_TASK_DELETE || last->next->kind == PC_TASK_DELETE)
            break;
        last = last->next;
    }
    if (last) {
        run->first = last->next;
        last->next = NULL;
    }
    batch->record = run->record;
    batch->exists = run->exists;
    batch->watched = pc_snapshot_hold(run->watched);
    batch->has_changed = run->needs_sum || (run->failure.code && is_saved(run));
    batch->needs_sum |= run->needs_sum;
    run->needs_sum = false;
    run->is_busy = true;
    run->work = (pc_work){run_batch, end_batch};
    pc_work_queue_submit(&run->runs->queue, &run->work);
}

static void apply_batch(pc_run *run) {
    pc_batch *batch = &run->batch;
    bool is_deleted = batch->tasks && batch->tasks->kind == PC_TASK_DELETE && !batch->tasks->status;
    bool fails_again = run->failure.code && batch->failure.code;
    uint64_t epoch = run->record.epoch + (batch->has_changed && !fails_again);
    run->exists = batch->exists;
    run->failure = batch->failure;
    run->record = is_deleted ? new_record(++run->runs->last_id, pc_bytes_of(batch->record.name))
                             : batch->record;
    run->record.epoch = epoch;
    if (batch->has_changed && batch->watched)
        run->record.updated = pc_unix_time();
    if (is_deleted) {
        pc_history_free(&run->history);
        set_snapshot(run, pc_snapshot_hold(run->watched), true);
        batch->is_loaded = run->needs_sum = false;
    } else if (batch->made) {
        set_snapshot(run, batch->made, batch->has_changed);
    } else if (batch->tasks && batch->tasks->kind == PC_TASK_DELETE) {
        run->needs_sum |= batch->has_changed; /* a deletion that fails makes no sum */
    }
    pc_snapshot_release(batch->watched);
    batch->made = batch->watched = NULL;
}

static void end_batch(pc_work *work) {
    pc_run *run = (pc_run *)work;
    pc_runs *runs = run->runs;
    apply_batch(run);
    for (pc_task *task = run->batch.tasks, *next; task; task = next) {
        next = task->next;
        runs->queued -= task->kind == PC_TASK_UPLOAD;
        runs->queued_bytes -= task->upload.body.len;
        task->done(task, run);
    }
    run->is_busy = false;
    bool may_be_too_much = run->batch.has_changed && runs->options->keep_bytes;
    if (run->first || run->needs_sum)
        begin_batch(run);
    else if (!run->exists && !run->is_watched)
        remove_run(run);
    keep_within_memory(runs);
    if (may_be_too_much)
        pc_runs_prune(runs);
}

void pc_run_submit(pc_run *run, pc_task *task) {
    task->next = NULL;
    *(run->first ? &run->last->next : &run->first) = task;
    run->last = task;
    pc_run_note_use(run);
    run->runs->queued += task->kind == PC_TASK_UPLOAD;
    run->runs->queued_bytes += task->upload.body.len;
    if (!run->is_busy)
        begin_batch(run);
}

void pc_run_set_watched(pc_run *run, pc_snapshot *watched) {
    pc_snapshot_release(run->watched);
    run->watched = pc_snapshot_hold(watched);
    if (run->exists || run->is_busy) {
        run->needs_sum = true;
        if (!run->is_busy)
            begin_batch(run);
        return;
    }
    run->record.epoch++;
    run->record.updated = pc_unix_time();
    run->batch.needs_sum = true;
    run->failure.code = PC_OK;
    set_snapshot(run, pc_snapshot_hold(watched), true);
}

void pc_run_retry(pc_run *run) {
    if (run && run->failure.code && !run->is_busy)
        begin_batch(run);
}

/* Tasks that no client asked for */

static void end_own_task(pc_task *task, pc_run *run) {
    if (task->status)
        pc_log_warning("run %s: %s", run->record.name, task->cause.text);
    else if (task->kind == PC_TASK_DELETE)
        pc_log_info(run->runs->merge_options.quiet,
                    "run %s: deleted, as --keep-days or --keep-bytes asks", run->record.name);
    free(task);
}

/* Without memory it is left for another time. */
static void submit_own_task(pc_run *run, pc_task_kind kind) {
    pc_task *task = malloc(sizeof *task);
    if (task) {
        *task = (pc_task){.kind = kind, .done = end_own_task};
        pc_run_submit(run, task);
    }
}

void pc_runs_prune(pc_runs *runs) {
    const pc_runs_options *options = runs->options;
    double oldest_kept = options->keep_days ? pc_unix_time() - options->keep_days * DAY : -INFINITY;
    uint64_t bytes = 0;
    size_t count = 0;
    pc_run *oldest = NULL;
    for (size_t i = 0; i < runs->by_name.len; i++) {
        pc_run *run = runs->by_name.items[i];
        if (!run->exists)
            continue;
        if (!run->is_busy && run->record.updated < oldest_kept) {
            submit_own_task(run, PC_TASK_DELETE);
            continue;
        }
        if (can_be_unloaded(run) && run->used + idle_seconds < pc_clock_now())
            unload(run);
        bytes += run->record.bytes;
        if (is_saved(run)) /* the outputs would lose its uploads */
            continue;
        count++;
        oldest = oldest && oldest->record.updated <= run->record.updated ? oldest : run;
    }
    keep_within_memory(runs);
    /* One at a time, since each deletion ends here again. The newest run always stays. */
    if (options->keep_bytes && bytes > options->keep_bytes && count > 1 && !oldest->is_busy)
        submit_own_task(oldest, PC_TASK_DELETE);
}

static bool add_stored(void *context, const pc_run_record *record, pc_error *err) {
    pc_run *run = pc_runs_get(context, pc_bytes_of(record->name));
    if (!run)
        return pc_fail_nomem(err);
    run->record = *record;
    pc_run_record_drop_arguments(&run->record, &run->runs->merge_options);
    run->exists = true;
    return true;
}

/* `pattern` may be NULL. */
static bool compile(const char *pattern, pc_regex **regex, pc_error *err) {
    *regex = pattern ? pc_regex_create(pattern, err) : NULL;
    return *regex || !pattern;
}

bool pc_runs_open(pc_runs *runs, pc_error *err) {
    const pc_runs_options *options = runs->options;
    if (!compile(options->allow, &runs->allow, err) || !compile(options->deny, &runs->deny, err))
        return false;
    if (!options->store)
        return true;
    runs->store = pc_store_open(options->store, err);
    int64_t last_id = 0;
    if (!runs->store || !pc_store_each_run(runs->store, add_stored, runs, &last_id, err))
        return false;
    runs->last_id = last_id;
    return true;
}

void pc_runs_begin(pc_runs *runs) {
    pc_runs_prune(runs);
    for (size_t i = 0; i < runs->by_name.len; i++) {
        pc_run *run = runs->by_name.items[i];
        if (run->exists && !run->is_busy && (is_saved(run) || !run->record.has_summary))
            submit_own_task(run, PC_TASK_LOAD);
    }
}

void pc_runs_close(pc_runs *runs) {
    for (size_t i = 0; i < runs->by_name.len; i++)
        free_run(runs->by_name.items[i]);
    free(runs->by_name.items);
    pc_regex_destroy(runs->allow);
    pc_regex_destroy(runs->deny);
    pc_store_close(runs->store);
}
