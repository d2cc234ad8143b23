/* Writes and finds the connection file, through which clients find a daemon and learn its token. */
#pragma once

#include "proto/connection_file.h"

/* For the daemon. Fills in all but the URL, the token and the certificate, and checks that the file
 * can be written and is no living daemon's. `file` is NULL for the default. The file of
 * `view` gets a name that no client searches for, so that none takes it for a daemon's. */
bool pc_connection_prepare(pc_connection *connection, const char *file, bool is_view,
                           pc_error *err);
bool pc_connection_write(const pc_connection *connection, pc_error *err);
/* Unless another daemon has put its own there. */
void pc_connection_remove(const pc_connection *connection);

/* For clients. With no `file` it takes that of PROFCONCAT_CONNECTION_FILE, or of this job, or the
 * only one there is. A `url` takes the place of the file's, as through a tunnel. */
bool pc_connection_find(pc_connection *connection, const char *file, const char *url,
                        pc_error *err);
/* The same for a URL that the user did not tie to a file: a token is taken only from the file of
 * that very daemon, or from PROFCONCAT_TOKEN. */
bool pc_connection_for_url(pc_connection *connection, pc_bytes url, pc_error *err);
