#include "daemon/client/http.h"

bool pc_transport_call(const pc_connection *connection, pc_call *call, pc_error *err) {
    (void)connection;
    (void)call;
    return pc_fail(err, PC_ERR_UNSUPPORTED,
                   "this profconcat was built without the libcurl library, which talking to a "
                   "daemon needs");
}
