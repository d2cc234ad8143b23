/* The public functions. */
#include "writer/common/warn.h"
#include "writer/native/counters.h"
#include "writer/native/process.h"

#include <errno.h>
#include <math.h>

#pragma GCC visibility push(default)
#include "writer/native/profconcat.h"
#pragma GCC visibility pop

__attribute__((noinline)) static pc_sampled_thread *enlist(void) {
    int saved = errno;
    pc_pcprof_start();
    pc_sampled_thread *thread = pc_thread_enlist();
    errno = saved;
    return thread;
}

__attribute__((noinline)) static pc_tally *add(pc_sampled_thread *thread, pc_tally_kind kind,
                                               uint32_t hash, const char *name) {
    int saved = errno;
    pc_tally *tally = pc_tally_add(thread, kind, hash, pc_bytes_of(name));
    if (tally && kind == PC_TALLY_REGION) {
        uint32_t step =
            pc_cct_find(PC_STEP_LABEL, (pc_cct_key){.name = tally->key, .parent = tally->step});
        if (step != PC_NONE)
            tally->step = step;
    }
    errno = saved;
    return tally;
}

/* By the text, not its address: the caller may use one buffer for many names. */
static inline pc_tally *find(pc_sampled_thread *thread, pc_tally_kind kind, const char *name) {
    const pc_tally *region = PC_PEEK(thread->region);
    name = name && *name ? name : "[unnamed]";
    uint32_t hash = region->hash * 0x9E3779B1U + kind;
    for (const char *letter = name; *letter; letter++)
        hash = hash * 33 + (uint8_t)*letter;
    for (pc_tally *tally = pc_tally_bucket(thread, hash); tally; tally = tally->next_in_bucket)
        if (tally->hash == hash && tally->region == region && tally->kind == kind &&
            strcmp(tally->key, name) == 0)
            return tally;
    return add(thread, kind, hash, name);
}

void profconcat_begin(const char *name) {
    pc_sampled_thread *thread = pc_this_thread ? pc_this_thread : enlist();
    if (!thread)
        return;
    pc_tally *region = thread->refused_regions ? NULL : find(thread, PC_TALLY_REGION, name);
    if (!region) {
        thread->refused_regions++;
        return;
    }
    PC_POKE(thread->region, region);
    pc_tally_open(thread, region);
}

void profconcat_end(void) {
    static atomic_bool is_told;
    pc_sampled_thread *thread = pc_this_thread;
    if (thread && thread->refused_regions)
        thread->refused_regions--;
    else if (!thread || !pc_thread_end_region(thread))
        pc_warn_once(&is_told, "profconcat_end was called on a thread that has no open region");
}

void profconcat_count(const char *name, double amount) {
    static atomic_bool is_told;
    pc_sampled_thread *thread = pc_this_thread ? pc_this_thread : enlist();
    pc_tally *counter = thread ? find(thread, PC_TALLY_COUNTER, name) : NULL;
    if (counter && isfinite(amount))
        pc_tally_count(counter, amount);
    else if (counter)
        pc_warn_once(&is_told, "the counter '%s' was given %g, which is left out", counter->key,
                     amount);
}

int profconcat_dump(void) {
    pc_pcprof_start();
    return pc_process_dump(false) ? 0 : -1;
}
