#include "job/input/candidate.h"

#include "base/atomic_file.h"
#include "base/sort.h"
#include "job/input/file_name.h"

pc_candidate pc_candidate_at(const char *path) {
    return (pc_candidate){.path = path,
                          .real = path,
                          .directory = PC_NONE,
                          .rank = PC_NONE,
                          .host = "",
                          .job = "",
                          .array = ""};
}

void pc_candidate_set_origin(pc_candidate *file, const pc_origin *origin) {
    file->has_origin = true;
    file->is_child = origin->is_child;
    file->is_final = origin->is_final;
    file->rank = origin->rank;
    file->world_size = origin->size;
    file->start_ms = origin->start_ms;
    file->process = pc_origin_process(origin);
    file->host = origin->host;
    file->job = origin->job;
    file->array = origin->array;
}

static bool keep(pc_arena *arena, const char **text) {
    *text = **text ? pc_arena_copy(arena, pc_bytes_of(*text)) : "";
    return *text;
}

bool pc_candidate_set_stated_rank(pc_candidate *file, const pc_origin *origin, pc_arena *arena) {
    const char *host = origin->host;
    if (!keep(arena, &host))
        return false;
    file->states_rank = true;
    file->rank = origin->rank;
    file->host = *host ? host : file->host;
    return true;
}

bool pc_candidate_set_record(pc_candidate *file, pc_bytes line, pc_arena *arena) {
    pc_origin origin;
    pc_origin_parse(&origin, line, &(pc_error){0}); /* reading the file will report any damage */
    if (origin.is_known) {
        pc_candidate known = *file;
        pc_candidate_set_origin(&known, &origin);
        if (!keep(arena, &known.host) || !keep(arena, &known.job) || !keep(arena, &known.array))
            return false;
        *file = known;
    } else {
        pc_provenance held = {0};
        pc_error damage = {0};
        file->is_merged = pc_provenance_parse(&held, line, &damage) && held.ranks.len;
        pc_provenance_free(&held);
        if (!file->is_merged)
            return damage.code != PC_ERR_NOMEM;
    }
    file->record = pc_arena_copy(arena, line);
    return file->record;
}

bool pc_candidate_provenance(const pc_candidate *file, pc_provenance *provenance) {
    if (file->is_merged)
        return pc_provenance_parse(provenance, pc_bytes_of(file->record), &(pc_error){0});
    if (file->process.id) {
        memcpy(provenance->job, file->job, strlen(file->job));
        memcpy(provenance->array, file->array, strlen(file->array));
        provenance->start_ms = file->start_ms;
    }
    return (!file->process.id || PC_PUSH(provenance->processes, file->process)) &&
           (file->rank == PC_NONE || pc_rankset_add(&provenance->ranks, file->rank));
}

bool pc_candidate_is_known(const pc_candidate *file, pc_error *err) {
    return file->kind != PC_FILE_UNKNOWN ||
           pc_fail(err, PC_ERR_IO, "%s: %s", file->path, file->problem);
}

int pc_candidate_compare_places(const void *a, const void *b) {
    const pc_candidate *x = a;
    const pc_candidate *y = b;
    if (x->directory != y->directory)
        return PC_ORDER(x->directory, y->directory);
    /* Files of one directory differ only in their names. */
    const char *left = x->directory == PC_NONE ? x->real : pc_path_base(x->real);
    const char *right = y->directory == PC_NONE ? y->real : pc_path_base(y->real);
    int order = pc_name_compare_series(left, right);
    return order ? order : pc_natural_compare(left, right);
}

bool pc_candidate_same_series(const pc_candidate *a, const pc_candidate *b) {
    return a->directory == b->directory && pc_name_compare_series(a->real, b->real) == 0;
}

bool pc_candidate_same_stem(const pc_candidate *a, const pc_candidate *b) {
    return a->directory == b->directory &&
           pc_bytes_equal(pc_name_stem(a->real), pc_name_stem(b->real));
}

void pc_candidate_pack(const pc_candidate *file, pc_buffer *out) {
    const char *texts[] = {file->path, file->real,    file->host,
                           file->job,  file->problem, file->record};
    const uint64_t numbers[] = {
        file->directory, file->input,     file->found_by,   file->rank,    file->side_file,
        file->kind,      file->is_probed, file->is_running, file->is_copy, file->states_rank};
    for (size_t i = 0; i < PC_COUNT(texts); i++)
        pc_pack_string(out, texts[i]);
    for (size_t i = 0; i < PC_COUNT(numbers); i++)
        pc_pack_uint(out, numbers[i]);
    pc_file_id_pack(file->id, out);
    const pc_fingerprint *fingerprint = file->fingerprint;
    if (!fingerprint) {
        pc_pack_nil(out);
        return;
    }
    const double sums[] = {fingerprint->total, fingerprint->by_function, fingerprint->by_path,
                           fingerprint->rows,  fingerprint->lacks_paths, fingerprint->is_time};
    for (size_t i = 0; i < PC_COUNT(sums); i++)
        pc_pack_double(out, sums[i]);
}

static const pc_fingerprint *unpack_fingerprint(pc_unpacker *in, pc_arena *arena) {
    if (pc_unpack_nil(in))
        return NULL;
    pc_fingerprint *fingerprint = pc_arena_allocate(arena, sizeof *fingerprint);
    pc_unpack_allocated(in, fingerprint);
    if (!fingerprint)
        return NULL;
    fingerprint->total = pc_unpack_number(in);
    fingerprint->by_function = pc_unpack_number(in);
    fingerprint->by_path = pc_unpack_number(in);
    fingerprint->rows = pc_unpack_number(in);
    fingerprint->lacks_paths = pc_unpack_number(in) != 0;
    fingerprint->is_time = pc_unpack_number(in) != 0;
    return fingerprint;
}

pc_candidate pc_candidate_unpack(pc_unpacker *in, pc_arena *arena) {
    pc_candidate file = pc_candidate_at(pc_unpack_string(in, arena));
    file.real = pc_unpack_string(in, arena);
    file.host = pc_unpack_string(in, arena);
    file.job = pc_unpack_string(in, arena);
    file.problem = pc_unpack_optional_string(in, arena);
    const char *record = pc_unpack_optional_string(in, arena);
    file.directory = pc_unpack_below(in, (size_t)PC_NONE + 1);
    file.input = pc_unpack_below(in, PC_NONE);
    file.found_by = pc_unpack_below(in, PC_CAUGHT + 1);
    file.rank = pc_unpack_below(in, (size_t)PC_NONE + 1);
    file.side_file = pc_unpack_below(in, PC_SIDE_FILE_PRESENT + 1);
    file.kind = pc_unpack_below(in, PC_FILE_KINDS);
    file.is_probed = pc_unpack_uint(in);
    file.is_running = pc_unpack_uint(in);
    file.is_copy = pc_unpack_uint(in);
    file.states_rank = pc_unpack_uint(in);
    file.id = pc_file_id_unpack(in);
    file.fingerprint = unpack_fingerprint(in, arena);
    pc_unpack_require(in, file.problem ||
                              (file.kind != PC_FILE_FOREIGN && file.kind != PC_FILE_UNKNOWN));
    if (record && !in->failure)
        pc_unpack_allocated(in, pc_candidate_set_record(&file, pc_bytes_of(record), arena));
    return file;
}

bool pc_candidate_is_in_series(const pc_candidate *files, size_t len, size_t index) {
    const pc_candidate *file = &files[index];
    size_t first = index;
    size_t end = index + 1;
    while (first > 0 && pc_candidate_same_stem(file, &files[first - 1]))
        first--;
    while (end < len && pc_candidate_same_stem(file, &files[end]))
        end++;
    return (first > 0 && pc_candidate_same_series(file, &files[first - 1])) ||
           (end < len && pc_candidate_same_series(file, &files[end]));
}

pc_bytes pc_candidate_merge_key(const pc_candidate *files, size_t len, size_t index) {
    const pc_candidate *file = &files[index];
    const char *field = file->is_merged && !strstr(file->record, " processes=")
                            ? strstr(file->record, "ranks=")
                            : NULL;
    if (!field || !pc_candidate_may_be_sum(files, len, index))
        return pc_bytes_of("");
    pc_bytes ranks = {(const uint8_t *)field, strcspn(field, " ")};
    return pc_bytes_find(ranks, "-") || pc_bytes_find(ranks, ",") ? ranks : pc_bytes_of("");
}
