#include "analysis/imbalance/own_code.h"

#include "base/vector.h"
#include "base/word_lists.h"

static const char openmp_libraries[] = "libgomp.* libgomp-* libomp.* libiomp5.* libnvomp.*";
static const char runtime_libraries[] =
    "libc.so* libc-2* libpthread* librt.* librt-* libdl.* libm.so* libm-2* ld-linux* ld-musl* "
    "linux-vdso* [vdso] [kernel* libstdc++* libc++* libgcc_s* libgfortran* libifcore* libpython* "
    "libffi* libprofconcat* python python3*";
/* With its debugging information, the C library's frames have these relative paths. Its folders
 * with everyday names, such as io and time, are left out, since programs have such folders too. */
static const char glibc_folders[] =
    "nptl libio stdlib stdio-common csu elf malloc dlfcn resolv nss dirent";

static bool is_openmp(pc_bytes file, pc_bytes name) {
    return pc_is_among(pc_after_last(file, '/'), openmp_libraries, false) ||
           pc_is_among(name, openmp_libraries, false) ||
           pc_is_among(name, "GOMP_* gomp_* __kmp*", false);
}

static bool is_glibc_source(pc_bytes file) {
    if (pc_bytes_find(file, "/glibc-") || pc_bytes_find(file, "/sysdeps/"))
        return true;
    if (!pc_bytes_starts(file, "./") && !pc_bytes_starts(file, "../"))
        return false;
    pc_bytes_split(&file, '/');
    return pc_is_among(pc_bytes_split(&file, '/'), glibc_folders, false);
}

static bool is_in_standard_library(pc_bytes file) {
    return (pc_bytes_find(file, "/lib/python3") || pc_bytes_find(file, "/lib64/python3") ||
            pc_bytes_find(file, "/lib/python2")) &&
           !pc_bytes_find(file, "-packages/");
}

static bool is_in_interpreter(pc_bytes file) {
    return (pc_bytes_find(file, "/python-3.") || pc_bytes_find(file, "/Python-3.")) &&
           !pc_bytes_find(file, "-packages/");
}

static bool is_runtime(pc_bytes file, pc_bytes name) {
    pc_bytes object = file.len ? pc_after_last(file, '/') : name;
    if (pc_bytes_ends(file, ".py"))
        return is_in_standard_library(file);
    return pc_bytes_is(file, "~") || pc_bytes_starts(file, "<built-in") ||
           pc_bytes_starts(file, "<frozen ") || pc_bytes_starts(name, "[") ||
           pc_bytes_starts(name, "std::") || pc_bytes_find(file, "/include/c++/") ||
           pc_bytes_starts(file, "/usr/include/") || pc_bytes_find(file, "/lib-dynload/") ||
           pc_is_among(object, runtime_libraries, false) || is_glibc_source(file) ||
           is_openmp(file, name) || is_in_interpreter(file);
}

pc_code_owner pc_code_owner_of(pc_bytes file, pc_bytes name) {
    if (is_runtime(file, name))
        return PC_RUNTIME_CODE;
    pc_bytes object = file.len ? pc_after_last(file, '/') : name;
    if (pc_bytes_find(file, "-packages/") || pc_bytes_ends(object, ".so") ||
        pc_bytes_find(object, ".so.") || pc_bytes_find(object, ".so+"))
        return PC_LIBRARY_CODE;
    bool is_script = pc_bytes_is(name, "<module>") && !pc_bytes_ends(file, ".py");
    if (is_script || pc_bytes_starts(file, "/usr/bin/") || pc_bytes_find(name, "+0x"))
        return PC_INSTALLED_CODE;
    return PC_OWN_CODE;
}

typedef struct {
    pc_code_owner owner;
    bool is_known, is_openmp;
} frame_facts;

static pc_call_site site_below(pc_call_site above, uint32_t frame, frame_facts facts) {
    pc_call_site site = above;
    site.owner = facts.owner;
    site.is_in_program |= facts.owner >= PC_INSTALLED_CODE;
    site.is_under_openmp |= facts.is_openmp;
    if (facts.owner != PC_RUNTIME_CODE || above.owner != PC_RUNTIME_CODE || above.caller == PC_NONE)
        site.call = frame;
    if (facts.owner == PC_OWN_CODE || (facts.owner != PC_RUNTIME_CODE && !above.caller_is_own))
        site.caller = frame;
    site.caller_is_own |= facts.owner == PC_OWN_CODE;
    return site;
}

pc_call_site *pc_call_sites(const pc_dictionary *dictionary) {
    pc_call_site *sites = PC_NEW_ARRAY(pc_call_site, dictionary->nodes.len);
    frame_facts *facts = PC_NEW_ARRAY(frame_facts, dictionary->frames.len);
    if (!sites || !facts) {
        free(sites);
        free(facts);
        return NULL;
    }
    sites[PC_ROOT] = (pc_call_site){.caller = PC_NONE, .call = PC_NONE};
    for (size_t id = PC_ROOT + 1; id < dictionary->nodes.len; id++) {
        pc_node node = dictionary->nodes.items[id];
        pc_bytes file = pc_frame_file(dictionary, node.frame);
        pc_bytes name = pc_frame_name(dictionary, node.frame);
        if (!facts[node.frame].is_known)
            facts[node.frame] =
                (frame_facts){pc_code_owner_of(file, name), true, is_openmp(file, name)};
        sites[id] = site_below(sites[node.parent], node.frame, facts[node.frame]);
    }
    free(facts);
    return sites;
}
