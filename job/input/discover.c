#include "job/input/discover.h"

#include "base/atomic_file.h"
#include "base/env/launcher.h"
#include "base/watchdog.h"
#include "job/input/probe.h"
#include "job/input/remote_probe.h"
#include "job/input/response_file.h"
#include "job/input/shared_dirs.h"
#include "job/io_error.h"
#include "job/rpc/collective.h"

#include <unistd.h>

/* Up to this many inputs and directories, to ask about anchors first would cost more than it saves.
 */
enum { FEW = 16 };

typedef struct {
    const pc_topology *topology;
    bool thorough;
    pc_texts inputs;
    pc_directories known;
    pc_file_list *listing;
} search;

static bool look(search *s, pc_ids *deferred, pc_error *err) {
    return pc_file_list_expand(s->listing, &s->inputs, s->topology->node, &s->known, err) &&
           pc_probe_all(&s->listing->files, s->thorough, deferred, &s->listing->arena, err);
}

static void pack_request(const void *state, const pc_child *child, pc_buffer *out) {
    const search *s = state;
    bool searches = child->leads_node;
    pc_pack_uint(out, s->thorough);
    pc_texts_pack(s->inputs.items, searches ? s->inputs.len : 0, out);
    pc_file_list_pack_known(searches ? &s->listing->patterns : &(pc_pattern_results){0},
                            searches ? &s->known : &(pc_directories){0}, out);
}

static bool work(void *state, pc_error *err) {
    search *s = state;
    return s->topology->position == 0 || look(s, NULL, err);
}

static void pack_result(const void *state, pc_buffer *out) {
    pc_file_list_pack(((const search *)state)->listing, out);
}

static bool absorb_result(void *state, pc_unpacker *in, pc_error *err) {
    return pc_file_list_absorb(((search *)state)->listing, in, err);
}

static pc_collective step_of(search *s) {
    return (pc_collective){PC_RPC_DISCOVER, s,   pack_request, work, pack_result,
                           absorb_result,   NULL};
}

void pc_discover_follow(pc_topology *topology, pc_unpacker *request) {
    pc_file_list listing = {0};
    search s = {topology, pc_unpack_uint(request), .listing = &listing};
    pc_texts_unpack(&s.inputs, &listing.arena, request);
    pc_file_list_unpack_known(&listing, &s.known, request);
    pc_collective step = step_of(&s);
    pc_collective_follow(topology, &step, request);
    free(s.inputs.items);
    free(s.known.items);
    pc_file_list_free(&listing);
}

/* Writers add the rank to a name without %d, so `-o out.prof` leaves out.prof.0 and so on. */
static void hint_at_ranks(const char *name, pc_buffer *out) {
    pc_buffer first = {0};
    pc_buffer_printf(&first, "%s.0", name);
    if (access(pc_buffer_text(&first), F_OK) == 0)
        pc_buffer_printf(out, "; for %s.0 and the other ranks' files, give '%s.%%d'", name, name);
    pc_buffer_free(&first);
}

static void describe_miss(const search *s, size_t input, pc_buffer *out) {
    const pc_pattern_result *pattern = &s->listing->patterns.items[input];
    const char *text = s->inputs.items[input];
    if (pattern->problem) {
        pc_buffer_printf(out, "cannot search %s", pattern->problem);
        return;
    }
    pc_buffer_printf(out, pattern->is_pattern ? "no file matches '%s'" : "%s: no such file", text);
    pc_path here;
    char host[PC_HOST_NAME_SIZE];
    if (text[0] != '/' && getcwd(here.text, sizeof here.text))
        pc_buffer_printf(out, " in %s", here.text);
    if (pc_topology_nodes(s->topology) > 1)
        pc_buffer_printf(out, " on any of %u nodes", pc_topology_nodes(s->topology));
    else
        pc_buffer_printf(out, " on %s", pc_host_name(host));
    if (!pattern->is_pattern)
        hint_at_ranks(text, out);
}

static bool report_misses(const search *s, pc_warnings *warnings, pc_error *err) {
    pc_buffer miss = {0};
    for (size_t i = 0; i < s->inputs.len; i++) {
        const pc_pattern_result *pattern = &s->listing->patterns.items[i];
        if (pattern->matched && !pattern->problem)
            continue;
        miss.len = 0;
        describe_miss(s, i, &miss);
        if (s->listing->files.len || i + 1 < s->inputs.len) /* else it is the error */
            pc_warn(warnings, PC_LOSS, "%s", pc_message_part(&miss));
    }
    if (!s->listing->files.len)
        pc_error_set(err, PC_ERR_EMPTY, "%s",
                     s->inputs.len ? pc_message_part(&miss) : "the list of inputs is empty");
    pc_buffer_free(&miss);
    return s->listing->files.len > 0;
}

/* Has the other nodes search for the inputs that are not shared. Meanwhile only those count, so
 * `asked` translates their indexes. */
static bool search_elsewhere(pc_topology *topology, const search *whole, pc_error *err) {
    pc_file_list *listing = whole->listing;
    const pc_pattern_results all = listing->patterns;
    size_t own_files = listing->files.len;
    search s = {topology, whole->thorough, .listing = listing};
    pc_ids asked = {0};
    bool ok = true;
    listing->patterns = (pc_pattern_results){0};
    for (uint32_t i = 0; ok && i < all.len; i++)
        ok = all.items[i].is_shared ||
             (PC_PUSH(asked, i) && PC_PUSH(s.inputs, whole->inputs.items[i]) &&
              PC_PUSH(listing->patterns, all.items[i]));
    for (size_t i = 0; ok && i < listing->found_by.len; i++) {
        if (all.items[listing->found_by.items[i]].is_shared)
            listing->directories.items[i].sightings = pc_topology_nodes(topology);
        else
            ok = PC_PUSH(s.known, listing->directories.items[i]);
    }
    pc_collective step = step_of(&s);
    ok = (ok || pc_fail_nomem(err)) && (!asked.len || pc_collective_run(topology, &step, err));
    for (size_t i = 0; ok && i < asked.len; i++)
        all.items[asked.items[i]] = listing->patterns.items[i];
    for (size_t i = own_files; ok && asked.len && i < listing->files.len; i++)
        listing->files.items[i].input = asked.items[listing->files.items[i].input];
    free(listing->patterns.items);
    listing->patterns = all;
    free(asked.items);
    free(s.inputs.items);
    free(s.known.items);
    return ok;
}

static bool search_here(search *s, const pc_texts *inputs, pc_ids *deferred, pc_error *err) {
    const pc_topology *topology = s->topology;
    pc_watchdog watchdog;
    pc_watchdog_start(&watchdog, topology->timeout,
                      "timed out after %g s%s, looking for the inputs", topology->timeout,
                      topology->size > 1 ? ": MPI rank 0 stayed silent" : "");
    bool ok = pc_response_files_expand(inputs, &s->inputs, &s->listing->arena, err) &&
              look(s, topology->size > 1 ? deferred : NULL, err);
    pc_watchdog_stop(&watchdog);
    return ok;
}

static bool search_everywhere(pc_topology *topology, search *s, const pc_texts *inputs,
                              pc_ids *deferred, pc_error *err) {
    pc_file_list *listing = s->listing;
    if (!search_here(s, inputs, deferred, err))
        return false;
    if (pc_topology_nodes(topology) > 1) {
        bool has_many = s->inputs.len + listing->directories.len > FEW;
        if (has_many && !pc_shared_dirs_ask(topology, listing, err))
            return false;
        if (!search_elsewhere(topology, s, err))
            return false;
    }
    return pc_remote_probe(topology, listing, deferred, s->thorough, err);
}

bool pc_discover(pc_topology *topology, const pc_merge_options *options, pc_file_list *listing,
                 pc_warnings *warnings, pc_error *err) {
    search s = {topology, pc_merge_is_incremental(options), .listing = listing};
    pc_ids deferred = {0};
    bool ok = search_everywhere(topology, &s, &options->inputs, &deferred, err) &&
              report_misses(&s, warnings, err);
    if (ok)
        pc_file_list_finish(listing, pc_topology_nodes(topology));
    free(deferred.items);
    free(s.inputs.items);
    return ok;
}
