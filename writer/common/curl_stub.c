#include "writer/common/http.h"

bool pc_http_load(pc_error *err) {
    return pc_fail(err, PC_ERR_UNSUPPORTED, "this profconcat was built without libcurl");
}

bool pc_http_put(const pc_connection *connection, const pc_http_upload *upload, pc_error *err) {
    (void)connection, (void)upload;
    return pc_http_load(err);
}
