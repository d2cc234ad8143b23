#include "cli/preload.h"

#include "base/atomic_file.h"
#include "base/env/launcher.h"

#include <elf.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

static bool prepend(const char *variable, const char *item, pc_error *err) {
    const char *others = pc_setting(variable);
    pc_buffer list = {0};
    pc_buffer_printf(&list, "%s%s%s", item, others ? ":" : "", others ? others : "");
    bool ok = pc_buffer_finish(&list, err) &&
              (setenv(variable, pc_buffer_text(&list), 1) == 0 || pc_fail_nomem(err));
    pc_buffer_free(&list);
    return ok;
}

bool pc_preload(const char *library, pc_error *err) {
    if (strpbrk(library, ":;"))
        return pc_fail(err, PC_ERR_UNSUPPORTED, "%s: the loader takes no path with : or ;",
                       library);
    if (strchr(library, ' ')) { /* which would split LD_PRELOAD, but not the search path */
        pc_path folder;
        pc_path_parent(library, &folder);
        if (!prepend("LD_LIBRARY_PATH", folder.text, err))
            return false;
        library = pc_path_base(library);
    }
    /* A program built with AddressSanitizer otherwise refuses to start with anything preloaded,
     * and its leak check can crash on the thread-local data of libdw. */
    return prepend("LD_PRELOAD", library, err) &&
           prepend("ASAN_OPTIONS", "verify_asan_link_order=0:intercept_tls_get_addr=0", err);
}

/* The file that execvp would choose, or -1. */
static int open_program(const char *program) {
    if (strchr(program, '/'))
        return open(program, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    const char *folders = pc_setting("PATH");
    for (pc_bytes rest = pc_bytes_of(folders ? folders : "/bin:/usr/bin"); rest.len;) {
        pc_bytes folder = pc_bytes_split(&rest, ':');
        pc_path path;
        snprintf(path.text, sizeof path.text, "%.*s%s%s", PC_BYTES_ARGS(folder),
                 folder.len ? "/" : "", program);
        if (access(path.text, X_OK) == 0)
            return open(path.text, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    }
    return -1;
}

static const char *obstacle_in(int fd) {
    struct stat status;
    Elf64_Ehdr header;
    if (fstat(fd, &status) != 0 || pread(fd, &header, sizeof header, 0) != sizeof header ||
        memcmp(header.e_ident, ELFMAG, SELFMAG) != 0)
        return NULL;
    if (header.e_ident[EI_CLASS] != ELFCLASS64)
        return "it is a 32-bit program";
    if ((status.st_mode & S_ISUID && status.st_uid != getuid()) ||
        (status.st_mode & S_ISGID && status.st_gid != getgid()))
        return "it runs as another user or group, so the sampler may not be preloaded";
    Elf64_Phdr segment;
    for (size_t i = 0; i < header.e_phnum; i++)
        if (pread(fd, &segment, sizeof segment, (off_t)(header.e_phoff + i * sizeof segment)) !=
                sizeof segment ||
            segment.p_type == PT_INTERP)
            return NULL;
    return "it is linked statically, so the sampler cannot be preloaded; link it without -static";
}

const char *pc_preload_obstacle(const char *program) {
    int fd = open_program(program);
    if (fd < 0)
        return NULL;
    const char *obstacle = obstacle_in(fd);
    close(fd);
    return obstacle;
}
