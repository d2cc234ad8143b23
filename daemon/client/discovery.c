#include "daemon/client/discovery.h"

#include "base/clock.h"
#include "base/text.h"

#include <dirent.h>
#include <errno.h>
#include <inttypes.h>
#include <pwd.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#define DAEMON_SUFFIX ".json"

/* The user's folder of connection files, or with a `name` the file in it. */
static void default_path(const char *name, const char *suffix, pc_path *path) {
    const char *home = pc_setting("HOME");
    if (!home) {
        const struct passwd *user = getpwuid(getuid());
        home = user ? user->pw_dir : "";
    }
    snprintf(path->text, sizeof path->text, "%s/.profconcat", home);
    if (!name)
        return;
    size_t len = strlen(path->text);
    snprintf(path->text + len, sizeof path->text - len, "/%s%s", name, suffix);
    for (char *slash; (slash = strrchr(path->text, '/')) > path->text + len;)
        *slash = '_';
}

/* Of a daemon on another host, all that can be seen is that it keeps touching its file. */
static bool is_abandoned(const pc_connection *connection) {
    enum { LONGEST_UNTOUCHED = 300 }; /* seconds */
    struct stat status;
    return !pc_connection_is_here(connection) && stat(connection->file.text, &status) == 0 &&
           (double)status.st_mtime + LONGEST_UNTOUCHED < pc_clock_wall();
}

static bool has_gone(const pc_connection *connection) {
    return pc_connection_is_dead(connection) || is_abandoned(connection);
}

/* The daemon's side */

/* A file with this very process's id is left over from an earlier one, as in a container. */
static bool check_vacant(const char *file, pc_error *err) {
    pc_connection other;
    pc_error none;
    if (!pc_connection_read(&other, file, &none) || has_gone(&other))
        return true;
    if (pc_connection_is_here(&other) && other.pid == getpid())
        return true;
    return pc_fail(err, PC_ERR_IO,
                   "%s belongs to another daemon (process %" PRId64 " on %s); give another "
                   "--connection-file, or remove this one if that daemon has gone",
                   file, other.pid, other.host);
}

static void name_default_file(pc_connection *connection, const char *suffix) {
    char name[2 * PC_HOST_NAME_SIZE];
    pc_error taken;
    default_path(NULL, NULL, &connection->file);
    mkdir(connection->file.text, S_IRWXU); /* a failure shows when the file is opened */
    default_path(connection->job, suffix, &connection->file);
    if (*connection->job && check_vacant(connection->file.text, &taken))
        return;
    snprintf(name, sizeof name, "%s-%" PRId64, connection->host, connection->pid);
    default_path(name, suffix, &connection->file);
}

bool pc_connection_prepare(pc_connection *connection, const char *file, bool is_view,
                           pc_error *err) {
    const char *job = pc_scheduler_job();
    connection->pid = getpid();
    pc_host_name(connection->host);
    pc_label_set(connection->job, sizeof connection->job, pc_bytes_of(job ? job : ""));
    if (!file && !is_view)
        file = pc_setting("PROFCONCAT_CONNECTION_FILE");
    if (file)
        pc_label_set(connection->file.text, sizeof connection->file.text, pc_bytes_of(file));
    else
        name_default_file(connection, is_view ? ".view" : DAEMON_SUFFIX);
    if (pc_file_is_stream(connection->file.text))
        return pc_fail(err, PC_ERR_USAGE, "--connection-file must be a regular file");
    if (!check_vacant(connection->file.text, err))
        return false;
    pc_new_file probe;
    bool ok = pc_new_file_open(&probe, connection->file.text, false, err);
    pc_new_file_discard(&probe);
    return ok || pc_fail_in(err, "the connection file");
}

/* Not a pc_new_file, which others could open before its mode is set. */
static bool replace_privately(const char *file, pc_bytes text, pc_error *err) {
    pc_path temporary;
    if (!pc_path_hidden_beside(file, "XXXXXX", &temporary, err))
        return false;
    int fd = mkstemp(temporary.text);
    if (fd < 0)
        return pc_fail_errno(err, "%s: cannot write", file);
    bool is_written = write(fd, text.data, text.len) == (ssize_t)text.len;
    if (close(fd) == 0 && is_written && rename(temporary.text, file) == 0)
        return true;
    pc_error_set_errno(err, "%s: cannot write", file);
    unlink(temporary.text);
    return false;
}

bool pc_connection_write(const pc_connection *connection, pc_error *err) {
    if (!check_vacant(connection->file.text, err))
        return false;
    pc_buffer text = {0};
    pc_connection_format(connection, &text);
    bool ok = pc_buffer_finish(&text, err) &&
              replace_privately(connection->file.text, pc_buffer_bytes(&text), err);
    pc_buffer_free(&text);
    return ok;
}

void pc_connection_remove(const pc_connection *connection) {
    pc_connection present;
    pc_error gone;
    if (pc_connection_read(&present, connection->file.text, &gone) &&
        present.pid == connection->pid && pc_connection_is_here(&present))
        unlink(connection->file.text);
}

/* The client's side */

/* Counts the living daemons in the user's folder, with `url` if that is given, and takes one:
 * this host's if it can, since several hosts' daemons may have the same loopback URL. */
static size_t search(pc_connection *connection, const char *url, pc_buffer *names) {
    pc_path folder;
    default_path(NULL, NULL, &folder);
    DIR *stream = opendir(folder.text);
    size_t count = 0;
    for (const struct dirent *entry; stream && (entry = readdir(stream));) {
        pc_buffer path = {0};
        pc_connection found;
        pc_error none;
        pc_buffer_printf(&path, "%s/%s", folder.text, entry->d_name);
        if (pc_bytes_ends(pc_buffer_bytes(&path), DAEMON_SUFFIX) &&
            pc_connection_read(&found, pc_buffer_text(&path), &none) && !has_gone(&found) &&
            (!url || strcmp(url, found.url) == 0)) {
            pc_buffer_printf(names, "%s%s (on %s)", count++ ? ", " : "", found.file.text,
                             found.host);
            if (count == 1 || pc_connection_is_here(&found))
                *connection = found;
        }
        pc_buffer_free(&path);
    }
    if (stream)
        closedir(stream);
    return count;
}

static bool find_default(pc_connection *connection, pc_error *err) {
    pc_path path;
    default_path(pc_scheduler_job(), DAEMON_SUFFIX, &path);
    if (pc_scheduler_job() && pc_connection_read(connection, path.text, err) &&
        !has_gone(connection))
        return true;
    pc_buffer names = {0};
    size_t count = search(connection, NULL, &names);
    default_path(NULL, NULL, &path);
    if (count > 1)
        pc_error_set(err, PC_ERR_USAGE, "choose a daemon with --connection-file: %s",
                     pc_buffer_text(&names));
    else if (!count)
        pc_error_set(err, PC_ERR_IO,
                     "no daemon is running: none has a connection file in %s; start one with "
                     "`profconcat serve`, or give --connection-file",
                     path.text);
    pc_buffer_free(&names);
    return count == 1;
}

static bool set_url_and_token(pc_connection *connection, pc_bytes url, pc_error *err) {
    while (pc_bytes_ends(url, "/"))
        url.len--;
    char copy[sizeof connection->url];
    pc_label_set(copy, sizeof copy, url);
    memcpy(connection->url, copy, sizeof copy);
    const char *token = pc_setting("PROFCONCAT_TOKEN");
    if (!*connection->token && token)
        pc_label_set(connection->token, sizeof connection->token, pc_bytes_of(token));
    return pc_connection_check_token(connection, err);
}

bool pc_connection_for_url(pc_connection *connection, pc_bytes url, pc_error *err) {
    const char *file = pc_setting("PROFCONCAT_CONNECTION_FILE");
    *connection = (pc_connection){0};
    if (!set_url_and_token(connection, url, err))
        return false;
    pc_connection given = *connection;
    pc_buffer names = {0};
    bool is_known = search(connection, given.url, &names);
    pc_buffer_free(&names);
    if (!is_known && file && pc_connection_read(connection, file, err))
        is_known = strcmp(connection->url, given.url) == 0;
    if (!is_known)
        *connection = given;
    return set_url_and_token(connection, url, err);
}

bool pc_connection_find(pc_connection *connection, const char *file, const char *url,
                        pc_error *err) {
    if (url && !file && pc_setting("PROFCONCAT_TOKEN"))
        return pc_connection_for_url(connection, pc_bytes_of(url), err);
    file = file ? file : pc_setting("PROFCONCAT_CONNECTION_FILE");
    if (file && access(file, F_OK) != 0 && errno == ENOENT)
        return pc_fail(err, PC_ERR_IO, "no daemon is running: there is no connection file %s",
                       file);
    if (url && !file)
        return pc_connection_for_url(connection, pc_bytes_of(url), err);
    bool is_found =
        file ? pc_connection_read(connection, file, err) : find_default(connection, err);
    if (!is_found)
        return false;
    if (!url && !pc_connection_check_reach(connection, err))
        return false;
    return set_url_and_token(connection, pc_bytes_of(url ? url : connection->url), err);
}
