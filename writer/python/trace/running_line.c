#include "writer/python/trace/running_line.h"

#include <frameobject.h>
#include <stdbool.h>
#include <sys/uio.h>
#include <unistd.h>

/* Through the kernel, since the frame may have been freed if its return went past the tracer. */
static bool copy_safely(void *copy, const void *from, size_t size) {
    struct iovec local = {copy, size};
    struct iovec remote = {(void *)from, size};
    return process_vm_readv(getpid(), &local, 1, &remote, 1, 0) == (ssize_t)size;
}

#if PY_VERSION_HEX < 0x030B0000

int pc_running_line(const void *frame, PyCodeObject *code) {
    enum { BYTES_PER_STEP = PY_VERSION_HEX < 0x030A0000 ? 1 : 2 };
    PyFrameObject copy;
    if (!copy_safely(&copy, frame, sizeof copy) || copy.f_code != code || copy.f_lasti < 0 ||
        copy.f_lasti >= PyBytes_GET_SIZE(code->co_code) / BYTES_PER_STEP)
        return 0;
    int line = PyCode_Addr2Line(code, copy.f_lasti * BYTES_PER_STEP);
    return line > 0 ? line : 0;
}

#else

/* The frame's layout is private. Its eighth word has been the instruction pointer from Python 3.11
 * to 3.15, and is believed only if it points into the code. */
int pc_running_line(const void *frame, PyCodeObject *code) {
    enum { INSTRUCTION_POINTER = 7, BYTES_PER_INSTRUCTION = 2 };
    uintptr_t words[INSTRUCTION_POINTER + 1];
    if (!copy_safely(words, frame, sizeof words))
        return 0;
    uintptr_t offset = words[INSTRUCTION_POINTER] - (uintptr_t)code->co_code_adaptive;
    if (offset >= (uintptr_t)Py_SIZE(code) * BYTES_PER_INSTRUCTION)
        return 0;
    int line = 0;
    int unused;
    PyCode_Addr2Location(code, (int)offset, &line, &unused, &unused, &unused);
    return line > 0 ? line : 0;
}

#endif
