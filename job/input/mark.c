#include "job/input/mark.h"

#include "base/log.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/stat.h>
#include <sys/xattr.h>
#include <unistd.h>

static const char attribute[] = "user.profconcat";
enum { ATTRIBUTE_SIZE = 4096, SIZE_TEXT = 24 };

/* The mark starts with the file's size, so that it lapses if a profiler writes over the file. */
static bool size_of(int fd, char text[SIZE_TEXT], pc_error *err) {
    struct stat status;
    if (fstat(fd, &status) != 0)
        return pc_fail_errno(err, "cannot tell its size");
    snprintf(text, SIZE_TEXT, "%lld ", (long long)status.st_size);
    return true;
}

void pc_mark_name_metric(const pc_profile *profile, uint32_t metric, pc_buffer *out) {
    pc_bytes unit = pc_metric_unit(&profile->dictionary, metric);
    pc_buffer_add_bytes(out, pc_metric_name(&profile->dictionary, metric));
    pc_buffer_add_byte(out, ':');
    pc_buffer_add_bytes(out, pc_bytes_is(unit, "seconds") ? pc_bytes_of("nanoseconds") : unit);
}

/* False only if the mark is too long for the file system. */
static bool attach(int fd, pc_bytes mark) {
    return mark.len <= ATTRIBUTE_SIZE && (fsetxattr(fd, attribute, mark.data, mark.len, 0) == 0 ||
                                          (errno != ENOSPC && errno != E2BIG && errno != ERANGE));
}

/* The ranges after the first `exact` become one. With too few ranks, rather than too many, the
 * file could be added to its own dumps. */
static void add_ranks(const pc_rankset *ranks, size_t exact, pc_buffer *out) {
    pc_rankset head = pc_rankset_head(ranks, exact);
    pc_rankset_format(&head, out);
    if (exact < ranks->len)
        pc_buffer_printf(out, ",%" PRIu32 "-%" PRIu32, ranks->items[exact].first,
                         ranks->items[ranks->len - 1].last);
}

bool pc_mark_write(int fd, const char *path, const pc_profile *profile, uint32_t metric,
                   pc_error *err) {
    char size[SIZE_TEXT];
    if (!size_of(fd, size, err))
        return false;
    const pc_rankset *ranks = &profile->ranks;
    pc_buffer mark = {0};
    size_t exact = ranks->len;
    bool ok;
    for (;; exact /= 2) {
        mark.len = 0;
        pc_buffer_add_text(&mark, size);
        add_ranks(ranks, exact, &mark);
        pc_buffer_add_byte(&mark, ' ');
        pc_mark_name_metric(profile, metric, &mark);
        ok = pc_buffer_finish(&mark, err);
        if (!ok || attach(fd, pc_buffer_bytes(&mark)) || exact < 2)
            break;
    }
    if (ok && exact + 1 < ranks->len)
        pc_log_warning("%s: folded stacks have no room to note such scattered ranks, so the file "
                       "will claim all from %" PRIu32 " to %" PRIu32
                       "; a .pcprof file keeps everything",
                       path, ranks->items[exact].first, ranks->items[ranks->len - 1].last);
    pc_buffer_free(&mark);
    return ok;
}

/* `*mark` gets "RANKS METRIC", kept in `space`; or nothing. */
static bool read_mark(int fd, uint8_t space[ATTRIBUTE_SIZE], pc_bytes *mark, pc_error *err) {
    char size[SIZE_TEXT];
    *mark = (pc_bytes){space, 0};
    ssize_t len = fgetxattr(fd, attribute, space, ATTRIBUTE_SIZE);
    if (len < 0) /* file systems have many ways to say that they keep no attributes */
        return (errno != EIO && errno != ESTALE) || pc_fail_errno(err, "cannot read");
    if (!size_of(fd, size, err))
        return false;
    pc_bytes whole = {space, (size_t)len};
    if (pc_bytes_starts(whole, size))
        *mark = pc_bytes_slice(whole, strlen(size), whole.len);
    return true;
}

bool pc_mark_read_ranks(int fd, pc_rankset *ranks, pc_error *err) {
    uint8_t space[ATTRIBUTE_SIZE];
    pc_bytes mark;
    return read_mark(fd, space, &mark, err) &&
           (pc_rankset_parse(ranks, pc_bytes_split(&mark, ' '), err) || err->code != PC_ERR_NOMEM);
}

bool pc_mark_read_metric(const char *path, pc_buffer *out, pc_error *err) {
    uint8_t space[ATTRIBUTE_SIZE];
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return pc_fail_errno(err, "%s", path);
    pc_bytes mark;
    bool ok = read_mark(fd, space, &mark, err) || pc_fail_in(err, "%s", path);
    pc_bytes_split(&mark, ' ');
    pc_buffer_add_bytes(out, mark);
    close(fd);
    return ok && pc_buffer_finish(out, err);
}
