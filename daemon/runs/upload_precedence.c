#include "daemon/runs/upload_precedence.h"

#include "job/input/explain.h"

void pc_upload_precedence_free(pc_upload_precedence *precedence) {
    for (size_t i = 0; i < precedence->uploads.len; i++)
        free(precedence->uploads.items[i].marker);
    free(precedence->uploads.items);
    pc_strings_free(&precedence->told);
    pc_strings_free(&precedence->names);
    free(precedence->place_of_name.items);
    *precedence = (pc_upload_precedence){0};
}

void pc_upload_precedence_forget(pc_upload_precedence *precedence, uint32_t file) {
    if (file >= precedence->uploads.len)
        return;
    pc_upload_facts *upload = &precedence->uploads.items[file];
    free(upload->marker);
    *upload = (pc_upload_facts){upload->rank, upload->is_rank, upload->version};
}

static pc_input_file input_of(const pc_upload_precedence *precedence, uint32_t file) {
    const pc_upload_facts *upload = &precedence->uploads.items[file];
    pc_input_file source = pc_input_file_at("an upload", upload->rank);
    source.overrides_rank = upload->is_rank; /* the number in the URL, over one in the body */
    source.index = file;
    return source;
}

/* One file may come as a rank's dump and again under its name. The resolver then keeps the last,
 * as it does of the dumps of one process. */
static bool add_version(pc_upload_precedence *precedence, uint32_t place, const char *name,
                        pc_dump_process *version) {
    uint32_t id = pc_strings_intern(&precedence->names, pc_bytes_of(name));
    if (id == PC_NONE || !PC_EXTEND(precedence->place_of_name, (size_t)id + 1))
        return false;
    uint32_t *last = &precedence->place_of_name.items[id]; /* plus one */
    precedence->has_records |= *last && *last != place + 1;
    *last = place + 1;
    *version = (pc_dump_process){(uint64_t)id + 1, ++precedence->turns};
    return true;
}

bool pc_upload_precedence_add(pc_upload_precedence *precedence, pc_partial_sums *sums,
                              uint32_t file, pc_upload_facts facts, const char *name,
                              const pc_cached_dump *reading, pc_error *err) {
    if (!PC_EXTEND(precedence->uploads, (size_t)file + 1))
        return pc_fail_nomem(err);
    if (name && !add_version(precedence, file, name, &facts.version))
        return pc_fail_nomem(err);
    pc_upload_precedence_forget(precedence, file);
    precedence->uploads.items[file] = facts;
    precedence->has_records |= reading->origin.is_known || reading->is_merged;
    if (precedence->has_records)
        return true;
    pc_input_file source = input_of(precedence, file);
    return pc_partial_sums_set_group(sums, file, &source, 1, err);
}

/* The resolver's view of a run. The watched files, if any, are its last candidate. */
typedef struct {
    pc_upload_precedence *precedence;
    pc_partial_sums *sums;
    pc_candidates files;
    pc_ids places; /* by candidate: its file in the tree */
    pc_provenance watched;
    pc_fingerprint watched_fingerprint;
} run_view;

static bool describe(run_view *run, uint32_t place, pc_error *err) {
    pc_upload_facts *upload = &run->precedence->uploads.items[place];
    if (upload->is_described)
        return true;
    pc_buffer marker = {0};
    bool ok = pc_partial_sums_describe(run->sums, place, &marker, &upload->fingerprint, err);
    if (ok && marker.len) {
        upload->marker = strndup((const char *)marker.data, marker.len);
        ok = upload->marker || pc_fail_nomem(err);
    }
    pc_buffer_free(&marker);
    upload->is_described = ok;
    return ok;
}

/* A rank's upload is like a dump that a pattern caught. Any other was sent on purpose, like a file
 * that is named outright, and is left out only if it provably repeats others. */
static bool add_upload(run_view *run, uint32_t place, bool needs_fingerprints, pc_error *err) {
    const pc_cached_dump *reading = pc_partial_sums_file(run->sums, place);
    const pc_upload_facts *upload = &run->precedence->uploads.items[place];
    if (!reading || reading->state == PC_CACHED_ABSENT)
        return true;
    if ((needs_fingerprints || reading->is_merged) && !describe(run, place, err))
        return false;
    pc_candidate file = pc_candidate_at("");
    file.path = upload->is_rank ? "the uploads" : "an upload";
    file.is_probed = true;
    file.is_copy = upload->is_sum;
    file.fingerprint = needs_fingerprints ? &upload->fingerprint : NULL;
    if (reading->origin.is_known) {
        pc_candidate_set_origin(&file, &reading->origin);
    } else if (upload->marker && (!upload->is_rank || strstr(upload->marker, " processes="))) {
        file.is_merged = true;
        file.record = upload->marker;
    } else {
        file.process = upload->version;
    }
    file.rank = upload->is_rank ? upload->rank : PC_NONE;
    file.found_by = upload->is_rank && file.has_origin ? PC_CAUGHT : PC_NAMED;
    return (PC_PUSH(run->files, file) && PC_PUSH(run->places, place)) || pc_fail_nomem(err);
}

/* As when the disk is full. A sum cannot be taken apart, so the uploads must stand for every one of
 * its processes, and cover more time in all. */
static bool has_fallen_behind(const run_view *run) {
    size_t covered = 0;
    int64_t lead = 0;
    for (size_t i = 0; i < run->files.len; i++) {
        const pc_candidate *file = &run->files.items[i];
        const pc_dump_process *same = pc_provenance_find(&run->watched, file->process.id);
        if (!same || file->found_by != PC_CAUGHT)
            continue;
        covered++;
        lead += file->process.covered_ms - same->covered_ms;
    }
    return covered >= run->watched.processes.len && !run->watched.has_others && lead > 0;
}

static bool add_watched(run_view *run, const pc_profile *watched, bool needs_fingerprints) {
    pc_candidate file = pc_candidate_at("");
    file.path = "the watched files";
    file.has_origin = *run->watched.job || *run->watched.array;
    file.found_by = file.has_origin ? PC_CAUGHT : PC_NAMED;
    file.job = run->watched.job;
    file.array = run->watched.array;
    file.start_ms = run->watched.start_ms;
    file.fingerprint = needs_fingerprints ? &run->watched_fingerprint : NULL;
    pc_row_hashes hashes = {0};
    bool ok = !needs_fingerprints || pc_fingerprint_take(&run->watched_fingerprint, &hashes,
                                                         &watched->dictionary, &watched->values);
    pc_row_hashes_free(&hashes);
    return ok && PC_PUSH(run->files, file);
}

static bool list_candidates(run_view *run, const pc_profile **watched, pc_error *err) {
    size_t count = run->precedence->uploads.len;
    bool needs_fingerprints = false;
    for (uint32_t place = 0; place < count; place++) {
        const pc_cached_dump *reading = pc_partial_sums_file(run->sums, place);
        needs_fingerprints |= reading && reading->is_merged && !reading->origin.is_known &&
                              !run->precedence->uploads.items[place].is_rank;
    }
    for (uint32_t place = 0; place < count; place++)
        if (!add_upload(run, place, needs_fingerprints, err))
            return false;
    if (*watched && !pc_provenance_of_profile(&run->watched, *watched))
        return pc_fail_nomem(err);
    if (*watched && (!(*watched)->ranks.len || has_fallen_behind(run))) {
        pc_provenance_free(&run->watched);
        *watched = (*watched)->ranks.len ? NULL : *watched;
        return true;
    }
    return !*watched || add_watched(run, *watched, needs_fingerprints) || pc_fail_nomem(err);
}

/* A rank and its children make one group, which has the number of its first file. */
static bool set_groups(run_view *run, const pc_decision *decisions, pc_error *err) {
    const pc_candidates uploads = {run->files.items, run->places.len};
    size_t count = run->precedence->uploads.len;
    pc_input_files used = {0};
    bool *is_set = PC_NEW_ARRAY(bool, count);
    bool ok = (is_set && pc_input_files_add_used(&used, &uploads, decisions)) || pc_fail_nomem(err);
    for (size_t first = 0, end = 0; ok && uploads.len && first < used.len; first = end) {
        bool has_origin = uploads.items[used.items[first].index].has_origin;
        end = has_origin ? pc_input_files_group_end(&used, first) : first + 1;
        for (size_t i = first; i < end; i++)
            used.items[i] = input_of(run->precedence, run->places.items[used.items[i].index]);
        uint32_t group = used.items[first].index;
        is_set[group] = true;
        ok = pc_partial_sums_set_group(run->sums, group, used.items + first, end - first, err);
    }
    for (uint32_t group = 0; ok && group < count; group++)
        ok = is_set[group] || pc_partial_sums_set_group(run->sums, group, NULL, 0, err);
    free(is_set);
    free(used.items);
    return ok;
}

/* The watched files give way to a newer job, or to uploads that have all their data. */
static bool choose_watched(run_view *run, pc_decision *decisions, const pc_profile **watched) {
    if (run->files.len == run->places.len)
        return true;
    pc_decision *own = &decisions[run->places.len];
    if (run->watched.has_others || own->kind != PC_SKIP_OLDER_JOB)
        *own = (pc_decision){PC_USE, .rank = PC_NONE};
    pc_provenance used = {0};
    bool ok = pc_resolved_provenance(&(pc_candidates){run->files.items, run->places.len}, decisions,
                                     &used);
    if (own->kind != PC_USE || pc_provenance_overlaps(&used, &run->watched))
        *watched = NULL;
    pc_provenance_free(&used);
    return ok;
}

static void remember_sums(run_view *run, const pc_decision *decisions) {
    for (size_t i = 0; i < run->places.len; i++) {
        pc_decision_kind kind = decisions[i].kind;
        if (run->files.items[i].is_merged && !decisions[i].is_loss &&
            (kind == PC_SKIP_MERGE || kind == PC_SKIP_SUPERSEDED || kind == PC_SKIP_IN_OUTPUT))
            run->precedence->uploads.items[run->places.items[i]].is_sum = true;
    }
}

bool pc_upload_precedence_arrange(pc_upload_precedence *precedence, pc_partial_sums *sums,
                                  const pc_merge_options *options, const pc_profile **watched,
                                  pc_error *err) {
    if (!precedence->has_records)
        return true;
    run_view run = {precedence, sums};
    const pc_policy policy = {options->only_job, .output = &run.watched, .adds_to_output = true};
    bool ok = list_candidates(&run, watched, err);
    pc_decision *decisions = ok ? pc_resolve(&run.files, &policy) : NULL;
    if (ok && (!decisions || !choose_watched(&run, decisions, watched)))
        ok = pc_fail_nomem(err);
    if (ok) {
        pc_warnings warnings = {0};
        remember_sums(&run, decisions);
        for (size_t i = 0; i < run.files.len; i++) /* a push is often ahead of its file */
            decisions[i].is_loss &= decisions[i].kind != PC_SKIP_IN_OUTPUT;
        pc_explain(&run.files, decisions, options->explain, &precedence->told, &warnings);
        pc_warnings_print(&warnings, options->quiet);
        ok = set_groups(&run, decisions, err);
    }
    free(decisions);
    free(run.files.items);
    free(run.places.items);
    pc_provenance_free(&run.watched);
    return ok;
}
