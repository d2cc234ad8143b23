/* The public functions of profconcat.h. */
#include "writer/common/warn.h"
#include "writer/native/live_threads.h"
#include "writer/native/process.h"

#include <errno.h>
#include <math.h>

#pragma GCC visibility push(default)
#include "writer/native/profconcat.h"
#pragma GCC visibility pop

__attribute__((noinline)) static pc_thread_counters *register_thread(void) {
    int saved = errno;
    pc_recorder_start();
    pc_thread_counters *thread = pc_live_threads_add_counters();
    errno = saved;
    return thread;
}

__attribute__((noinline)) static pc_counter *add(pc_thread_counters *thread, pc_counter_kind kind,
                                                 uint32_t hash, const char *name) {
    int saved = errno;
    pc_counter *counter = pc_counter_create(thread, kind, hash, pc_bytes_of(name));
    if (counter && kind == PC_COUNTER_REGION) {
        uint32_t node =
            pc_cct_find(PC_CCT_LABEL, (pc_cct_key){.name = counter->key, .parent = counter->node});
        if (node != PC_NONE)
            counter->node = node;
    }
    errno = saved;
    return counter;
}

/* By the text, not its address: the caller may use one buffer for many names. */
static inline pc_counter *find(pc_thread_counters *thread, pc_counter_kind kind, const char *name) {
    const pc_counter *region = PC_LOAD_RELAXED(thread->region);
    name = name && *name ? name : "[unnamed]";
    uint32_t hash = region->hash * 0x9E3779B1U + kind;
    for (const char *letter = name; *letter; letter++)
        hash = hash * 33 + (uint8_t)*letter;
    for (pc_counter *counter = pc_counter_bucket(thread, hash); counter;
         counter = counter->next_in_bucket)
        if (counter->hash == hash && counter->region == region && counter->kind == kind &&
            strcmp(counter->key, name) == 0)
            return counter;
    return add(thread, kind, hash, name);
}

void profconcat_begin(const char *name) {
    pc_thread_counters *thread = pc_this_thread ? pc_this_thread : register_thread();
    if (!thread)
        return;
    pc_counter *region = thread->refused_regions ? NULL : find(thread, PC_COUNTER_REGION, name);
    if (!region) {
        thread->refused_regions++;
        return;
    }
    PC_STORE_RELEASE(thread->region, region);
    pc_counter_open(thread, region);
}

void profconcat_end(void) {
    static atomic_bool has_warned;
    pc_thread_counters *thread = pc_this_thread;
    if (thread && thread->refused_regions)
        thread->refused_regions--;
    else if (!thread || !pc_thread_end_region(thread))
        pc_warn_once(&has_warned, "profconcat_end was called on a thread that has no open region");
}

void profconcat_count(const char *name, double amount) {
    static atomic_bool has_warned;
    pc_thread_counters *thread = pc_this_thread ? pc_this_thread : register_thread();
    pc_counter *counter = thread ? find(thread, PC_COUNTER_USER, name) : NULL;
    if (counter && isfinite(amount))
        pc_counter_add_amount(counter, amount);
    else if (counter)
        pc_warn_once(&has_warned, "the counter '%s' was given %g, which is left out", counter->key,
                     amount);
}

int profconcat_dump(void) {
    pc_recorder_start();
    return pc_process_dump(false, PC_NONE) ? 0 : -1;
}
