/* No store ever opens, so only opening does anything. */
#include "daemon/runs/store.h"

#pragma GCC diagnostic ignored "-Wunused-parameter"
/* NOLINTBEGIN(misc-unused-parameters): stand-ins */

pc_store *pc_store_open(const char *directory, pc_error *err) {
    pc_error_set(err, PC_ERR_UNSUPPORTED,
                 "this profconcat was built without the SQLite library, which --store needs");
    return NULL;
}

void pc_store_close(pc_store *store) {
}

bool pc_store_each_run(pc_store *store, pc_run_visitor *visit, void *context, int64_t *last_id,
                       pc_error *err) {
    return false;
}

bool pc_store_each_upload(pc_store *store, int64_t run, pc_upload_visitor *visit, void *context,
                          pc_error *err) {
    return false;
}

bool pc_store_put(pc_store *store, const pc_run_record *record, const pc_upload *uploads,
                  size_t count, pc_error *err) {
    return false;
}

bool pc_store_delete(pc_store *store, int64_t run, pc_error *err) {
    return false;
}
/* NOLINTEND(misc-unused-parameters) */
