/* The copies share no symbol, so they find their common page by the name of its mapping. */
#include "writer/common/other_writer.h"

#include "base/intern.h"
#include "writer/common/output.h"

#include <inttypes.h>
#include <linux/memfd.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

/* Part of the page's name. Raise it when the layout changes, since the copies' releases may differ.
 */
enum { LAYOUT = 1 };

typedef struct {
    bool (*_Atomic is_timed)(void);
    atomic_bool has_sampler, has_origin;
    pc_origin origin;
} common_page;

static common_page *_Atomic page;
static atomic_bool is_sampler, is_second;

static common_page *find_page(const char *name, size_t page_size) {
    pc_buffer maps = {0};
    const char *text =
        pc_file_read("/proc/self/maps", &maps, &(pc_error){0}) ? pc_buffer_text(&maps) : "";
    const char *line = strstr(text, name);
    while (line && line > text && line[-1] != '\n')
        line--;
    uintptr_t address = line ? (uintptr_t)strtoull(line, NULL, 16) + page_size : 0;
    pc_buffer_free(&maps);
    return (common_page *)address; /* NOLINT(performance-no-int-to-ptr) */
}

/* The file stays empty, since a limit on the size of files applies to it too. Its mapping is just a
 * label for the page that follows. */
static common_page *make_page(const char *name, size_t page_size) {
    int fd = (int)syscall(SYS_memfd_create, name, MFD_CLOEXEC); /* glibc 2.17 has no wrapper */
    if (fd < 0)
        return NULL;
    char *label =
        mmap(NULL, 2 * page_size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (label != MAP_FAILED)
        (void)mmap(label, page_size, PROT_NONE, MAP_PRIVATE | MAP_FIXED, fd, 0);
    close(fd);
    return label == MAP_FAILED ? NULL : (common_page *)(label + page_size);
}

bool pc_other_writer_join(const char *pattern) {
    pc_path path; /* so that "prof" and "prof.%d" are the same output */
    if (page || !pc_dump_name(pattern, &(pc_origin){0}, &path, &(pc_error){0}))
        return is_second;
    char name[48];
    snprintf(name, sizeof name, "profconcat-%016" PRIx64,
             pc_hash_bytes(pc_bytes_of(path.text), sizeof(common_page) << 8 | LAYOUT));
    size_t page_size = (size_t)sysconf(_SC_PAGESIZE);
    common_page *found = find_page(name, page_size);
    is_second = found;
    page = found ? found : make_page(name, page_size);
    return is_second;
}

bool pc_other_writer_was_first(void) {
    return is_second;
}

const pc_origin *pc_other_writer_origin(void) {
    return page && page->has_origin ? &page->origin : NULL;
}

void pc_other_writer_offer_origin(const pc_origin *origin) {
    if (!page || page->has_origin)
        return;
    page->origin = *origin;
    page->has_origin = true;
}

void pc_other_writer_time_threads(bool (*is_timed)(void)) {
    if (page)
        page->is_timed = is_timed;
}

void pc_other_writer_sample_threads(void) {
    is_sampler = true;
    if (page)
        page->has_sampler = true;
}

bool pc_other_writer_has_sampler(void) {
    return page && page->has_sampler && !is_sampler;
}

bool pc_other_writer_times_this_thread(void) {
    if (!page)
        return false;
    return pc_other_writer_has_sampler() || (page->is_timed && page->is_timed());
}
