#include "daemon/runs/transaction.h"

#include "base/log.h"
#include "daemon/http/protocol.h"
#include "merge/transform/command_line.h"

#include <inttypes.h>

static unsigned status_of_storing(const pc_error *err) {
    return err->code == PC_ERR_LIMIT   ? PC_HTTP_NO_SPACE
           : err->code == PC_ERR_NOMEM ? PC_HTTP_UNAVAILABLE
                                       : PC_HTTP_SERVER_ERROR;
}

static unsigned status_of_reading(const pc_error *err) {
    return err->code == PC_ERR_LIMIT   ? PC_HTTP_TOO_LARGE
           : err->code == PC_ERR_NOMEM ? PC_HTTP_UNAVAILABLE
                                       : PC_HTTP_BAD_REQUEST;
}

/* Fails the tasks that have not failed yet; loading only if `all`. */
static void fail_tasks(pc_batch *batch, unsigned status, const pc_error *err, bool all) {
    for (pc_task *task = batch->tasks; task; task = task->next) {
        if (task->status || (!all && task->kind == PC_TASK_LOAD))
            continue;
        task->status = status;
        task->cause = *err;
    }
}

static bool load_upload(void *context, const pc_upload *upload, pc_error *err) {
    pc_batch *batch = context;
    pc_reading reading;
    bool ok = pc_upload_set_read(&batch->contents, upload, UINT64_MAX, &reading, err);
    if (ok) {
        ok = pc_upload_set_add(&batch->contents, upload, &reading, err);
    } else if (err->code != PC_ERR_NOMEM) { /* such as a compression that this build lacks */
        pc_log_warning("run %s: the stored upload of rank %" PRIu32 " is left out: %s",
                       batch->record.name, upload->rank, err->text);
        ok = true;
    }
    pc_cached_dump_free(&reading.cached);
    return ok;
}

static bool load(pc_batch *batch, pc_store *store, pc_error *err) {
    if (batch->is_loaded)
        return true;
    batch->needs_sum = true;
    bool is_stored = store && batch->exists;
    if (is_stored && !pc_store_each_upload(store, batch->record.id, load_upload, batch, err)) {
        pc_upload_set_clear(&batch->contents);
        return false;
    }
    batch->is_loaded = true;
    return true;
}

static bool is_accepted_upload(const pc_task *task) {
    return task->kind == PC_TASK_UPLOAD && !task->status && !task->is_repeat;
}

static bool conflict(pc_task *task, const char *cause) {
    task->status = PC_HTTP_CONFLICT;
    return pc_fail(&task->cause, PC_ERR_USAGE, "%s", cause);
}

static uint32_t rank_after(const pc_snapshot *snapshot) {
    size_t count = snapshot ? snapshot->profile.rows.len : 0;
    return count ? snapshot->profile.rows.items[count - 1].number + 1 : 0;
}

/* Of two dumps that both have an origin, only one counts. */
static bool doubles_rank(const pc_snapshot *snapshot, const pc_upload *upload) {
    for (size_t i = 0; snapshot && i < snapshot->profile.rows.len; i++)
        if (snapshot->profile.rows.items[i].number == upload->rank &&
            !(pc_upload_origin(upload) &&
              pc_rank_has_origin(&snapshot->profile.rows.items[i], &snapshot->profile.dictionary)))
            return true;
    return false;
}

/* Sets an upload against what the run holds, and against those before it in the batch. */
static bool check_upload(pc_batch *batch, pc_task *task) {
    pc_upload *upload = &task->upload;
    uint32_t next_rank = PC_MAX(batch->contents.next_rank, rank_after(batch->watched));
    bool has_kept = batch->contents.kept_kind;
    const pc_key_use *kept = upload->key ? pc_upload_set_key(&batch->contents, upload->key) : NULL;
    if (upload->key && !kept)
        return pc_fail_nomem(&task->cause);
    pc_key_use repeats = kept ? *kept : (pc_key_use){PC_NONE};
    for (const pc_task *earlier = batch->tasks; earlier != task; earlier = earlier->next) {
        const pc_upload *other = &earlier->upload;
        if (!is_accepted_upload(earlier) || other->kind->is_attachment)
            continue;
        next_rank = PC_MAX(next_rank, other->rank + 1);
        has_kept |= other->kind->is_kept;
        if (upload->key && other->key && other->kind != PC_UPLOAD_RANK &&
            strcmp(upload->key, other->key) == 0)
            repeats = (pc_key_use){other->rank, pc_hash_bytes(other->body, 0)};
    }
    bool is_known = repeats.rank != PC_NONE;
    task->is_repeat = is_known && repeats.hash == pc_hash_bytes(upload->body, 0);
    if (is_known && !task->is_repeat && !upload->kind->replaces)
        return conflict(task, "this Idempotency-Key was used for another body");
    if (upload->kind != PC_UPLOAD_RANK)
        upload->rank = is_known ? repeats.rank : next_rank;
    if (upload->rank > PC_RANK_MAX)
        return conflict(task, "the run has the highest rank there is, so there is no next one");
    if (has_kept && upload->kind->is_kept)
        return pc_fail(&task->cause, PC_ERR_USAGE, "the run has its CPU profile already");
    return true;
}

/* The size and the state of what an upload that has been read takes the place of. */
static bool find_replaced(pc_batch *batch, pc_task *task, uint64_t *size,
                          pc_cached_dump_state *state) {
    if (!task->upload.kind->replaces)
        return true;
    if (task->upload.kind == PC_UPLOAD_RANK)
        task->upload.key = *task->reading.key ? task->reading.key : task->upload.file;
    if (!pc_upload_set_find(&batch->contents, &task->upload, size, state, &task->cause))
        return false;
    for (const pc_task *earlier = batch->tasks; earlier != task; earlier = earlier->next) {
        if (is_accepted_upload(earlier) && pc_upload_replaces(&task->upload, &earlier->upload)) {
            *size = earlier->upload.body.len;
            *state = earlier->reading.cached.state;
        }
    }
    return true;
}

static void set_label(char *label, size_t size, const char *text) {
    if (*text)
        pc_label_set(label, size, pc_bytes_of(text));
}

static void set_labels(pc_run_record *record, const pc_reading *reading) {
    set_label(record->project, sizeof record->project, reading->project);
    for (char *slash; (slash = strchr(record->project, '/'));) /* no URL could name it */
        *slash = '_';
    set_label(record->vm, sizeof record->vm, reading->vm);
    set_label(record->argv, sizeof record->argv, reading->argv);
}

void pc_run_record_drop_arguments(pc_run_record *record, const pc_merge_options *merge_options) {
    if (merge_options->renames.keep_arguments)
        return;
    pc_bytes program = pc_command_program(pc_bytes_of(record->argv));
    memmove(record->argv, program.data, program.len);
    record->argv[program.len] = 0;
}

static bool read_upload(pc_batch *batch, pc_task *task, uint64_t limit, pc_run_record *record) {
    uint64_t replaced = 0;
    pc_cached_dump_state state = PC_CACHED_ABSENT;
    pc_reading asked = task->reading;
    if (*asked.project && *record->project && strcmp(asked.project, record->project) != 0)
        return conflict(task, "the run is in another project");
    bool fits = check_upload(batch, task);
    if (fits && task->is_repeat)
        return true;
    if (record->is_frozen)
        return pc_fail(&task->cause, PC_ERR_USAGE, "the run is frozen, and takes no more uploads");
    if (!fits)
        return false;
    if (!pc_upload_set_read(&batch->contents, &task->upload, limit, &task->reading, &task->cause) ||
        !find_replaced(batch, task, &replaced, &state))
        return false;
    task->is_cut = task->reading.cached.state == PC_CACHED_CUT;
    if (task->is_cut && state == PC_CACHED_WHOLE) {
        task->cause.code = PC_ERR_TRUNCATED;
        return pc_fail_in(&task->cause, "a cut dump does not replace a whole one");
    }
    set_labels(record, &task->reading);
    set_labels(record, &asked);
    pc_run_record_drop_arguments(record, batch->contents.merge_options);
    task->has_replaced = state != PC_CACHED_ABSENT;
    task->is_also_watched = doubles_rank(batch->watched, &task->upload);
    record->bytes += task->upload.body.len - replaced;
    return true;
}

/* Reads and checks, and changes only `record`. Returns whether there is something to keep. */
static bool check_task(pc_batch *batch, pc_task *task, uint64_t limit, pc_run_record *record) {
    if (task->kind == PC_TASK_UPLOAD) {
        if (!read_upload(batch, task, limit, record) && !task->status)
            task->status = status_of_reading(&task->cause);
        return is_accepted_upload(task);
    }
    if (task->kind == PC_TASK_OPEN)
        set_labels(record, &task->reading);
    record->is_frozen |= task->kind == PC_TASK_FREEZE;
    return task->kind != PC_TASK_LOAD;
}

static bool sum(pc_batch *batch, pc_run_record *record, pc_error *err) {
    batch->made =
        pc_upload_set_sum(&batch->contents, batch->watched ? &batch->watched->profile : NULL, err);
    if (!batch->made)
        return false;
    record->summary = batch->made->summary;
    record->has_summary = true;
    return true;
}

static void fail_summing(pc_batch *batch, const pc_error *err, size_t upload_count) {
    /* Each may be good alone, which shows when it comes again. */
    unsigned status = upload_count == 1 ? status_of_reading(err) : PC_HTTP_UNAVAILABLE;
    fail_tasks(batch, status, err, false);
}

/* All or nothing. The store comes last, so that nothing is left to fail once it has the uploads. */
static void commit_uploads(pc_batch *batch, pc_store *store, pc_run_record *record) {
    pc_task *added[PC_BATCH_MAX];
    pc_upload uploads[PC_BATCH_MAX];
    size_t count = 0;
    for (pc_task *task = batch->tasks; task; task = task->next) {
        if (is_accepted_upload(task)) {
            added[count] = task;
            uploads[count++] = task->upload;
        }
    }
    pc_error err;
    bool ok = true;
    for (size_t i = 0; ok && i < count; i++)
        ok = pc_upload_set_add(&batch->contents, &uploads[i], &added[i]->reading, &err);
    if (!ok || !sum(batch, record, &err)) {
        fail_summing(batch, &err, count);
    } else if (store && !pc_store_put(store, record, uploads, count, &err)) {
        fail_tasks(batch, status_of_storing(&err), &err, false);
    } else {
        batch->record = *record;
        batch->exists = batch->has_changed = true;
        return;
    }
    pc_snapshot_release(batch->made); /* the loop has not seen it */
    batch->made = NULL;
    while (count-- > 0)
        pc_upload_set_take_back(&batch->contents, &uploads[count], &added[count]->reading);
}

/* For a run that has just been loaded, or whose watched files have changed. */
static bool sum_again(pc_batch *batch, pc_store *store, pc_error *err) {
    bool has_summary = batch->record.has_summary;
    if (!sum(batch, &batch->record, err))
        return false;
    if (store && batch->exists && !has_summary) /* if this fails, the next start makes it again */
        pc_store_put(store, &batch->record, NULL, 0, &(pc_error){0});
    return true;
}

static void delete_run(pc_batch *batch, pc_store *store) {
    pc_error err;
    if (store && batch->exists && !pc_store_delete(store, batch->record.id, &err)) {
        fail_tasks(batch, status_of_storing(&err), &err, true);
        return;
    }
    pc_upload_set_clear(&batch->contents);
    batch->failure.code = PC_OK;
    batch->exists = batch->needs_sum = false;
    batch->has_changed = true;
}

/* Tasks that ask for the same share it. It may be held here, since the loop has not seen it yet. */
static void load_detail(pc_batch *batch, pc_task *task) {
    for (const pc_task *earlier = batch->tasks; earlier != task; earlier = earlier->next) {
        if (earlier->detail && earlier->keep == task->keep && earlier->watched == task->watched) {
            task->detail = pc_snapshot_hold(earlier->detail);
            return;
        }
    }
    pc_error err = {0};
    task->detail = pc_upload_set_detail(&batch->contents, task->keep,
                                        task->watched ? &task->watched->profile : NULL, &err);
    if (!task->detail && err.code) {
        task->status = status_of_storing(&err);
        task->cause = err;
    }
}

static void take_tasks(pc_batch *batch, pc_store *store, uint64_t body_limit) {
    pc_run_record record = batch->record;
    bool has_news = false;
    for (pc_task *task = batch->tasks; task; task = task->next)
        has_news |= check_task(batch, task, body_limit, &record);
    record.epoch++;
    record.updated = pc_unix_time();
    if (has_news)
        commit_uploads(batch, store, &record);
    for (pc_task *task = batch->tasks; task; task = task->next)
        pc_cached_dump_free(&task->reading.cached);
}

void pc_batch_run(pc_batch *batch, pc_store *store, uint64_t body_limit) {
    if (batch->tasks && batch->tasks->kind == PC_TASK_DELETE) {
        delete_run(batch, store);
        return;
    }
    pc_error *err = &batch->failure;
    bool ok = load(batch, store, err);
    if (ok)
        take_tasks(batch, store, body_limit);
    if (ok && !batch->made && batch->needs_sum)
        ok = sum_again(batch, store, err);
    if (!ok) {
        fail_tasks(batch, status_of_storing(err), err, true);
        return;
    }
    err->code = PC_OK;
    batch->needs_sum = false;
    batch->contents.next_rank = PC_MAX(batch->contents.next_rank, rank_after(batch->made));
    for (pc_task *task = batch->tasks; task; task = task->next)
        if (task->keep)
            load_detail(batch, task);
}
