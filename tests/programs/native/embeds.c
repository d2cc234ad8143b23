/* Loads the libpython that it is given, as a plug-in would be, and runs the code after it. */
#include "burn.h"

#include <dlfcn.h>

KEPT static void run_script(void *python, const char *code) {
    int (*run)(const char *) = (int (*)(const char *))dlsym(python, "PyRun_SimpleString");
    CHECK(run(code) == 0);
}

int main(int argc, char **argv) {
    CHECK(argc == 3);
    BURN(0.02);
    void *python = dlopen(argv[1], RTLD_NOW | RTLD_GLOBAL);
    CHECK(python);
    ((void (*)(void))dlsym(python, "Py_Initialize"))();
    run_script(python, argv[2]);
    ((void (*)(void))dlsym(python, "Py_Finalize"))();
    return 0;
}
