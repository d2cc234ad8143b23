#include "base/blob.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/magic.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/vfs.h>
#include <unistd.h>

enum { USUAL_BUDGET_MB = 16, IN_MEMORY = -1 };
/* Slots in the file come in four sizes for each power of two, so that they can be used again. */
enum { SIZE_STEPS = 4, SMALLEST_SLOT = 256, SIZE_CLASSES = SIZE_STEPS * 54 };

struct pc_blob {
    atomic_size_t holders;
    size_t len;
    off_t offset; /* in the file, or IN_MEMORY */
    pc_blob *next_unused;
    uint8_t data[];
};

static size_t budget = SIZE_MAX;
static atomic_size_t in_memory;

static struct {
    pthread_mutex_t mutex;
    int fd;
    const char *folder; /* NULL until the file is open */
    bool has_no_disk;
    off_t end;
    size_t slots_in_use;
    pc_blob *unused[SIZE_CLASSES];
} file = {.mutex = PTHREAD_MUTEX_INITIALIZER};

bool pc_blob_configure(pc_error *err) {
    const char *text = getenv(PC_BLOB_BUDGET_SETTING);
    char *end = "";
    size_t megabytes = text && *text ? strtoull(text, &end, 10) : USUAL_BUDGET_MB;
    if (*end || megabytes > SIZE_MAX >> 20)
        return pc_fail(err, PC_ERR_USAGE, PC_BLOB_BUDGET_SETTING "=%s: give a number of megabytes",
                       text);
    budget = megabytes << 20;
    return true;
}

static off_t slot_size(unsigned size_class) {
    off_t step = (off_t)(SMALLEST_SLOT / SIZE_STEPS) << size_class / SIZE_STEPS;
    return step * (SIZE_STEPS + size_class % SIZE_STEPS);
}

static unsigned class_of(size_t len) {
    unsigned size_class = 0;
    while ((size_t)slot_size(size_class) < len)
        size_class++;
    return size_class;
}

static bool fail_on_disk(const char *folder, pc_error *err) {
    return pc_fail(err, PC_ERR_NOMEM,
                   "cannot keep the ranks' values in a temporary file in %s: %s; "
                   "set " PC_BLOB_FOLDER_SETTING
                   " to a folder with more room, or raise " PC_BLOB_BUDGET_SETTING,
                   folder, strerror(errno));
}

static bool is_on_disk(const char *folder) {
    struct statfs status;
    return folder && statfs(folder, &status) == 0 && status.f_type != TMPFS_MAGIC &&
           status.f_type != (__typeof__(status.f_type))RAMFS_MAGIC;
}

/* Network file systems have no O_TMPFILE. */
static bool open_in(const char *folder) {
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/.profconcat-XXXXXX", folder);
    file.fd = mkostemp(path, O_CLOEXEC);
    if (file.fd < 0)
        return false;
    unlink(path);
    file.folder = folder;
    return true;
}

static bool open_file(pc_error *err) {
    const char *chosen = getenv(PC_BLOB_FOLDER_SETTING);
    if (chosen && *chosen)
        return open_in(chosen) || fail_on_disk(chosen, err);
    const char *folders[] = {getenv("TMPDIR"), "/var/tmp", "/tmp", "."};
    const char *failed = NULL;
    int cause = 0;
    for (size_t i = 0; i < PC_COUNT(folders); i++) {
        if (!is_on_disk(folders[i]))
            continue;
        if (open_in(folders[i]))
            return true;
        if (errno != EACCES && errno != EPERM && errno != EROFS) {
            failed = folders[i];
            cause = errno;
        }
    }
    file.has_no_disk = !failed; /* none that this user may write to */
    errno = cause;
    return !failed || fail_on_disk(failed, err);
}

/* Leaves `*blob` NULL if the node has no disk. The caller holds the mutex. */
static bool take_slot(size_t len, pc_blob **blob, pc_error *err) {
    if (!file.folder && !file.has_no_disk && !open_file(err))
        return false;
    if (file.has_no_disk)
        return true;
    unsigned size_class = class_of(len);
    if ((*blob = file.unused[size_class])) {
        file.unused[size_class] = (*blob)->next_unused;
    } else {
        if (!(*blob = malloc(sizeof **blob)))
            return pc_fail_nomem(err);
        (*blob)->offset = file.end;
        file.end += slot_size(size_class);
    }
    file.slots_in_use++;
    return true;
}

/* Closing the file gives its space back to the disk. The caller holds the mutex. */
static void close_file(void) {
    for (size_t i = 0; i < SIZE_CLASSES; i++) {
        while (file.unused[i]) {
            pc_blob *blob = file.unused[i];
            file.unused[i] = blob->next_unused;
            free(blob);
        }
    }
    close(file.fd);
    file.folder = NULL;
    file.end = 0;
}

static bool write_all(pc_bytes bytes, off_t offset, pc_error *err) {
    for (size_t done = 0; done < bytes.len;) {
        ssize_t count = pwrite(file.fd, bytes.data + done, bytes.len - done, offset + (off_t)done);
        if (count < 0 && errno != EINTR)
            return fail_on_disk(file.folder, err);
        done += (size_t)PC_MAX(count, 0);
    }
    return true;
}

pc_blob *pc_blob_create(pc_bytes bytes, pc_error *err) {
    pc_blob *blob = NULL;
    if (in_memory + bytes.len > budget) {
        pthread_mutex_lock(&file.mutex);
        bool ok = take_slot(bytes.len, &blob, err);
        pthread_mutex_unlock(&file.mutex);
        if (!ok)
            return NULL;
    }
    if (!blob) {
        if (!(blob = malloc(sizeof *blob + bytes.len))) {
            pc_error_set_nomem(err);
            return NULL;
        }
        blob->offset = IN_MEMORY;
        memcpy(blob->data, bytes.data, bytes.len);
        in_memory += bytes.len;
    }
    atomic_init(&blob->holders, 1);
    blob->len = bytes.len;
    if (blob->offset == IN_MEMORY || write_all(bytes, blob->offset, err))
        return blob;
    pc_blob_release(blob);
    return NULL;
}

pc_blob *pc_blob_hold(pc_blob *blob) {
    if (blob)
        blob->holders++;
    return blob;
}

void pc_blob_release(pc_blob *blob) {
    if (!blob || --blob->holders)
        return;
    if (blob->offset == IN_MEMORY) {
        in_memory -= blob->len;
        free(blob);
        return;
    }
    pc_blob **unused = &file.unused[class_of(blob->len)];
    pthread_mutex_lock(&file.mutex);
    blob->next_unused = *unused;
    *unused = blob;
    if (!--file.slots_in_use)
        close_file();
    pthread_mutex_unlock(&file.mutex);
}

size_t pc_blob_len(const pc_blob *blob) {
    return blob ? blob->len : 0;
}

bool pc_blob_read(const pc_blob *blob, pc_buffer *scratch, pc_bytes *bytes, pc_error *err) {
    if (!blob || blob->offset == IN_MEMORY) {
        *bytes = blob ? (pc_bytes){blob->data, blob->len} : pc_bytes_of("");
        return true;
    }
    scratch->len = 0;
    uint8_t *room = pc_buffer_room(scratch, blob->len);
    if (!room)
        return pc_fail_nomem(err);
    for (size_t done = 0; done < blob->len;) {
        errno = EIO;
        ssize_t count = pread(file.fd, room + done, blob->len - done, blob->offset + (off_t)done);
        if (count <= 0 && errno != EINTR)
            return pc_fail(err, PC_ERR_NOMEM,
                           "cannot read the ranks' values from the temporary file in %s: %s",
                           file.folder, strerror(errno));
        done += (size_t)PC_MAX(count, 0);
    }
    *bytes = (pc_bytes){room, blob->len};
    return true;
}
