/* One connection serves all threads, under a mutex that also keeps its last error ours. */
#include "daemon/runs/store.h"

#include <errno.h>
#include <fcntl.h>
#include <math.h>
#include <pthread.h>
#include <sqlite3.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

enum { SCHEMA_VERSION = 1, APPLICATION_ID = 0x70726F66 /* "prof" */ };

#define SET_VERSION "PRAGMA user_version = 1;"

static const char schema[] =
    "BEGIN;"
    "CREATE TABLE runs (id INTEGER PRIMARY KEY AUTOINCREMENT, name TEXT NOT NULL UNIQUE,"
    " project TEXT NOT NULL, vm TEXT NOT NULL, argv TEXT NOT NULL, frozen INTEGER NOT NULL,"
    " created REAL NOT NULL, updated REAL NOT NULL, epoch INTEGER NOT NULL,"
    " bytes INTEGER NOT NULL, start REAL, duration REAL, period REAL, peak_memory REAL,"
    " top_function TEXT);"
    "CREATE TABLE uploads (id INTEGER PRIMARY KEY, run INTEGER NOT NULL, kind TEXT NOT NULL,"
    " rank INTEGER NOT NULL, key TEXT, received REAL NOT NULL, body BLOB NOT NULL);"
    "CREATE INDEX uploads_by_run ON uploads (run, kind, rank);"
    "CREATE INDEX uploads_in_order ON uploads (run, id);"
    "PRAGMA application_id = 1886547814;" SET_VERSION "COMMIT;";

/* Exclusive locking keeps the log's index out of shared memory, which network file systems lack. */
static const char settings[] = "PRAGMA auto_vacuum = FULL; PRAGMA journal_mode = WAL;"
                               "PRAGMA secure_delete = OFF;"
                               "PRAGMA journal_size_limit = 4194304; PRAGMA synchronous = FULL;";

struct pc_store {
    sqlite3 *db;
    int lock;
    pthread_mutex_t mutex;
};

static bool fail(const pc_store *store, pc_error *err) {
    int code = sqlite3_errcode(store->db);
    int cause = code == SQLITE_IOERR ? sqlite3_system_errno(store->db) : 0;
    if (!cause && code == SQLITE_IOERR)
        cause = errno;
    if (code == SQLITE_FULL || cause == ENOSPC || cause == EDQUOT || cause == EFBIG)
        return pc_fail(err, PC_ERR_LIMIT, "the store's disk is full");
    return pc_fail(err, code == SQLITE_NOMEM ? PC_ERR_NOMEM : PC_ERR_IO, "the store: %s",
                   sqlite3_errmsg(store->db));
}

static bool execute(const pc_store *store, const char *sql, pc_error *err) {
    return sqlite3_exec(store->db, sql, NULL, NULL, NULL) == SQLITE_OK || fail(store, err);
}

/* NULL on failure. Binding to NULL does nothing, and running it then reports the failure. */
static sqlite3_stmt *prepare(const pc_store *store, const char *sql) {
    sqlite3_stmt *statement = NULL;
    sqlite3_prepare_v2(store->db, sql, -1, &statement, NULL);
    return statement;
}

/* Runs `statement` to its end, or with `number` to its first row, and finalizes it. */
static bool run_once(const pc_store *store, sqlite3_stmt *statement, int64_t *number,
                     pc_error *err) {
    int step = statement ? sqlite3_step(statement) : SQLITE_ERROR;
    bool ok = step == (number ? SQLITE_ROW : SQLITE_DONE) || fail(store, err);
    if (number)
        *number = ok ? sqlite3_column_int64(statement, 0) : 0;
    sqlite3_finalize(statement);
    return ok;
}

static bool query_number(const pc_store *store, const char *sql, int64_t *number, pc_error *err) {
    return run_once(store, prepare(store, sql), number, err);
}

/* Takes the mutex, also on failure. After an error SQLite may or may not have rolled back, and
 * ROLLBACK can itself fail, so a transaction that is left over ends here, before anyone sees it. */
static bool lock_store(pc_store *store, pc_error *err) {
    pthread_mutex_lock(&store->mutex);
    return sqlite3_get_autocommit(store->db) || execute(store, "ROLLBACK", err);
}

static bool check_schema(const pc_store *store, pc_error *err) {
    int64_t version;
    int64_t application;
    int64_t tables;
    if (!execute(store, "PRAGMA locking_mode = EXCLUSIVE", err) ||
        !query_number(store, "PRAGMA user_version", &version, err) ||
        !query_number(store, "PRAGMA application_id", &application, err) ||
        !query_number(store, "SELECT count(*) FROM sqlite_master", &tables, err))
        return false;
    if (tables && application != APPLICATION_ID)
        return pc_fail(err, PC_ERR_FOREIGN, "its database is not profconcat's");
    if (version > SCHEMA_VERSION)
        return pc_fail(err, PC_ERR_UNSUPPORTED,
                       "its schema version is %lld, and this profconcat reads up to version %d; "
                       "upgrade profconcat",
                       (long long)version, SCHEMA_VERSION);
    if (!execute(store, settings, err))
        return false;
    return tables ? true : execute(store, schema, err);
}

static bool open_files(pc_store *store, const char *directory, pc_buffer *path, pc_error *err) {
    if (mkdir(directory, S_IRWXU) != 0 && errno != EEXIST)
        return pc_fail_errno(err, "cannot make it");
    pc_buffer_printf(path, "%s/lock", directory);
    store->lock = open(pc_buffer_text(path), O_RDWR | O_CREAT | O_CLOEXEC, S_IRUSR | S_IWUSR);
    if (store->lock < 0)
        return pc_fail_errno(err, "cannot write to it");
    if (flock(store->lock, LOCK_EX | LOCK_NB) != 0)
        return errno == EWOULDBLOCK ? pc_fail(err, PC_ERR_IO, "another daemon is using this store")
                                    : pc_fail_errno(err, "cannot lock it");
    path->len = 0;
    pc_buffer_printf(path, "%s%s/runs.sqlite", *directory == '/' ? "" : "./", directory);
    /* SQLite would make it readable to all. */
    int fd = open(pc_buffer_text(path), O_RDWR | O_CREAT | O_CLOEXEC, S_IRUSR | S_IWUSR);
    if (fd < 0)
        return pc_fail_errno(err, "cannot open its database");
    close(fd); /* now, since closing it later would drop SQLite's locks */
    if (!sqlite3_threadsafe())
        return pc_fail(err, PC_ERR_UNSUPPORTED, "this SQLite library was built without threads");
    return sqlite3_open(pc_buffer_text(path), &store->db) == SQLITE_OK || fail(store, err);
}

pc_store *pc_store_open(const char *directory, pc_error *err) {
    pc_store *store = malloc(sizeof *store);
    if (!store) {
        pc_error_set_nomem(err);
        return NULL;
    }
    *store = (pc_store){.lock = -1, .mutex = PTHREAD_MUTEX_INITIALIZER};
    pc_buffer path = {0};
    bool ok = open_files(store, directory, &path, err) && check_schema(store, err);
    pc_buffer_free(&path);
    if (ok)
        return store;
    pc_error_add_context(err, "%s", directory);
    pc_store_close(store);
    return NULL;
}

void pc_store_close(pc_store *store) {
    if (!store)
        return;
    sqlite3_close(store->db);
    if (store->lock >= 0)
        close(store->lock);
    free(store);
}

/* Reading */

/* SQLite allocates here, and so could fail, only to convert a number, which no caller asks for. */
static pc_bytes bytes_at(sqlite3_stmt *row, int column) {
    const uint8_t *data = sqlite3_column_blob(row, column);
    return data ? (pc_bytes){data, (size_t)sqlite3_column_bytes(row, column)} : pc_bytes_of("");
}

static double number_at(sqlite3_stmt *row, int column) {
    return sqlite3_column_type(row, column) == SQLITE_NULL ? NAN
                                                           : sqlite3_column_double(row, column);
}

static pc_run_record record_of(sqlite3_stmt *row) {
    pc_run_record record = {
        .id = sqlite3_column_int64(row, 0),
        .is_frozen = sqlite3_column_int(row, 5),
        .created = number_at(row, 6),
        .updated = number_at(row, 7),
        .epoch = (uint64_t)sqlite3_column_int64(row, 8),
        .bytes = (uint64_t)sqlite3_column_int64(row, 9),
        .summary = {number_at(row, 10), number_at(row, 11), number_at(row, 12), number_at(row, 13)},
        .has_summary = sqlite3_column_type(row, 14) != SQLITE_NULL};
    pc_label_set(record.name, sizeof record.name, bytes_at(row, 1));
    pc_label_set(record.project, sizeof record.project, bytes_at(row, 2));
    pc_label_set(record.vm, sizeof record.vm, bytes_at(row, 3));
    pc_label_set(record.argv, sizeof record.argv, bytes_at(row, 4));
    pc_label_set(record.summary.top_function, PC_LABEL_SIZE, bytes_at(row, 14));
    return record;
}

bool pc_store_each_run(pc_store *store, pc_run_visitor *visit, void *context, int64_t *last_id,
                       pc_error *err) {
    bool ok = lock_store(store, err) &&
              query_number(store, "SELECT max(seq) FROM sqlite_sequence", last_id, err);
    sqlite3_stmt *query = prepare(store, "SELECT * FROM runs ORDER BY id");
    int step = SQLITE_ERROR;
    while (ok && query && (step = sqlite3_step(query)) == SQLITE_ROW) {
        pc_run_record record = record_of(query);
        ok = visit(context, &record, err);
    }
    if (ok && step != SQLITE_DONE)
        ok = fail(store, err);
    sqlite3_finalize(query);
    pthread_mutex_unlock(&store->mutex);
    return ok;
}

/* A copy of a row of `uploads`. */
typedef struct {
    int64_t id;
    pc_upload upload;
    pc_buffer content; /* the key, a NUL, and the body */
} stored_upload;

static bool copy_upload(sqlite3_stmt *row, stored_upload *copy, pc_error *err) {
    const pc_upload_kind *const *kind = pc_upload_kinds;
    while (*kind && !pc_bytes_is(bytes_at(row, 1), (*kind)->name))
        kind++;
    if (!*kind)
        return pc_fail(err, PC_ERR_IO, "the store has an upload of an unknown kind");
    pc_bytes key = bytes_at(row, 3);
    copy->content.len = 0;
    pc_buffer_add_bytes(&copy->content, key);
    pc_buffer_add_byte(&copy->content, 0);
    pc_buffer_add_bytes(&copy->content, bytes_at(row, 4));
    if (!pc_buffer_finish(&copy->content, err))
        return false;
    pc_bytes all = pc_buffer_bytes(&copy->content);
    copy->id = sqlite3_column_int64(row, 0);
    copy->upload = (pc_upload){*kind, (uint32_t)sqlite3_column_int64(row, 2) & PC_RANK_MAX,
                               key.len ? (const char *)all.data : NULL,
                               pc_bytes_slice(all, key.len + 1, all.len)};
    return true;
}

/* Moves `copy` on to the run's next upload, if there is one. */
static bool fetch_upload(pc_store *store, int64_t run, stored_upload *copy, bool *found,
                         pc_error *err) {
    static const char next[] = "SELECT id, kind, rank, key, body FROM uploads"
                               " WHERE run = ? AND id > ? ORDER BY id LIMIT 1";
    sqlite3_stmt *query = lock_store(store, err) ? prepare(store, next) : NULL;
    sqlite3_bind_int64(query, 1, run);
    sqlite3_bind_int64(query, 2, copy->id);
    int step = query ? sqlite3_step(query) : SQLITE_ERROR;
    *found = step == SQLITE_ROW;
    bool ok = *found ? copy_upload(query, copy, err) : step == SQLITE_DONE || fail(store, err);
    sqlite3_finalize(query);
    pthread_mutex_unlock(&store->mutex);
    return ok;
}

bool pc_store_each_upload(pc_store *store, int64_t run, pc_upload_visitor *visit, void *context,
                          pc_error *err) {
    stored_upload copy = {0};
    bool ok = true;
    for (bool found = true; ok && found;) {
        ok = fetch_upload(store, run, &copy, &found, err);
        if (ok && found)
            ok = visit(context, &copy.upload, err);
    }
    pc_buffer_free(&copy.content);
    return ok;
}

/* Writing */

static bool begin(pc_store *store, pc_error *err) {
    return lock_store(store, err) && execute(store, "BEGIN IMMEDIATE", err);
}

/* A commit whose fsync failed may stand whole in the log, where the next start would find it.
 * Emptying the log ends that, and may make room for the next one. So does writing over it. */
static void roll_back(const pc_store *store) {
    sqlite3_exec(store->db, "ROLLBACK", NULL, NULL, NULL);
    if (sqlite3_wal_checkpoint_v2(store->db, NULL, SQLITE_CHECKPOINT_TRUNCATE, NULL, NULL))
        sqlite3_exec(store->db, SET_VERSION, NULL, NULL, NULL);
}

static bool commit_if(pc_store *store, bool ok, pc_error *err) {
    ok = ok && execute(store, "COMMIT", err);
    if (!ok)
        roll_back(store);
    pthread_mutex_unlock(&store->mutex);
    return ok;
}

static bool put_record(const pc_store *store, const pc_run_record *record, pc_error *err) {
    sqlite3_stmt *insert =
        prepare(store, "REPLACE INTO runs VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)");
    const pc_run_summary *summary = &record->summary;
    const char *texts[] = {record->name, record->project, record->vm, record->argv};
    double numbers[] = {summary->start, summary->duration, summary->period, summary->peak_memory};
    sqlite3_bind_int64(insert, 1, record->id);
    for (int i = 0; i < (int)PC_COUNT(texts); i++)
        sqlite3_bind_text(insert, 2 + i, texts[i], -1, SQLITE_STATIC);
    sqlite3_bind_int(insert, 6, record->is_frozen);
    sqlite3_bind_double(insert, 7, record->created);
    sqlite3_bind_double(insert, 8, record->updated);
    sqlite3_bind_int64(insert, 9, (int64_t)record->epoch);
    sqlite3_bind_int64(insert, 10, (int64_t)record->bytes);
    for (int i = 0; i < (int)PC_COUNT(numbers); i++)
        sqlite3_bind_double(insert, 11 + i, numbers[i]); /* NaN becomes NULL */
    sqlite3_bind_text(insert, 15, summary->top_function, -1, SQLITE_STATIC);
    return run_once(store, insert, NULL, err);
}

static sqlite3_stmt *prepare_for_upload(const pc_store *store, const char *sql, int64_t run,
                                        const pc_upload *upload) {
    sqlite3_stmt *statement = prepare(store, sql);
    sqlite3_bind_int64(statement, 1, run);
    sqlite3_bind_text(statement, 2, upload->kind->name, -1, SQLITE_STATIC);
    sqlite3_bind_int64(statement, 3, upload->rank);
    sqlite3_bind_text(statement, 4, upload->key, -1, SQLITE_STATIC);
    return statement;
}

static bool put_upload(const pc_store *store, int64_t run, const pc_upload *upload, pc_error *err) {
    static const char forget[] =
        "DELETE FROM uploads WHERE run = ? AND kind = ? AND rank = ?"
        " AND substr(key, 1, instr(key, ' ')) IS substr(?4, 1, instr(?4, ' '))";
    if (upload->kind->replaces &&
        !run_once(store, prepare_for_upload(store, forget, run, upload), NULL, err))
        return false;
    sqlite3_stmt *insert =
        prepare_for_upload(store,
                           "INSERT INTO uploads (run, kind, rank, key, body, received)"
                           " VALUES (?, ?, ?, ?, ?, ?)",
                           run, upload);
    sqlite3_bind_blob64(insert, 5, upload->body.data, upload->body.len, SQLITE_STATIC);
    sqlite3_bind_double(insert, 6, pc_unix_time());
    return run_once(store, insert, NULL, err);
}

bool pc_store_put(pc_store *store, const pc_run_record *record, const pc_upload *uploads,
                  size_t count, pc_error *err) {
    bool ok = begin(store, err) && put_record(store, record, err);
    for (size_t i = 0; ok && i < count; i++)
        ok = put_upload(store, record->id, &uploads[i], err);
    return commit_if(store, ok, err);
}

bool pc_store_delete(pc_store *store, int64_t run, pc_error *err) {
    static const char *const steps[] = {"DELETE FROM uploads WHERE run = ?",
                                        "DELETE FROM runs WHERE id = ?"};
    bool ok = begin(store, err);
    for (size_t i = 0; ok && i < PC_COUNT(steps); i++) {
        sqlite3_stmt *statement = prepare(store, steps[i]);
        sqlite3_bind_int64(statement, 1, run);
        ok = run_once(store, statement, NULL, err);
    }
    return commit_if(store, ok, err);
}
