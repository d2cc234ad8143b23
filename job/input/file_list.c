#include "job/input/file_list.h"

void pc_file_list_free(pc_file_list *listing) {
    free(listing->directories.items);
    free(listing->files.items);
    free(listing->patterns.items);
    free(listing->found_by.items);
    pc_arena_free(&listing->arena);
    *listing = (pc_file_list){0};
}

void pc_file_list_finish(pc_file_list *listing, uint32_t nodes) {
    for (size_t i = 0; i < listing->files.len; i++) {
        pc_candidate *file = &listing->files.items[i];
        if (file->directory == PC_NONE)
            continue;
        const pc_directory *directory = &listing->directories.items[file->directory];
        bool is_shared = directory->sightings >= nodes && file->kind != PC_FILE_STREAM;
        file->node = is_shared ? PC_NONE : directory->node;
    }
    const pc_candidate *files = listing->files.items;
    size_t in_order = 1; /* as they are after the probe, unless other nodes have added some */
    while (in_order < listing->files.len &&
           pc_candidate_compare_places(&files[in_order - 1], &files[in_order]) <= 0)
        in_order++;
    if (in_order < listing->files.len)
        PC_SORT(listing->files, pc_candidate_compare_places);
}

static void pack_directories(const pc_directories *directories, pc_buffer *out) {
    pc_pack_array(out, directories->len);
    for (size_t i = 0; i < directories->len; i++)
        pc_directory_pack(&directories->items[i], out);
}

void pc_file_list_pack_known(const pc_pattern_results *patterns, const pc_directories *known,
                             pc_buffer *out) {
    pc_pack_array(out, patterns->len);
    for (size_t i = 0; i < patterns->len; i++)
        pc_pack_uint(out, patterns->items[i].caught_directory);
    pack_directories(known, out);
}

void pc_file_list_unpack_known(pc_file_list *listing, pc_directories *known, pc_unpacker *in) {
    size_t inputs = pc_unpack_array(in);
    pc_unpack_allocated(in, PC_EXTEND(listing->patterns, inputs));
    for (size_t i = 0; i < inputs && !in->failure; i++)
        listing->patterns.items[i].caught_directory = pc_unpack_uint(in);
    for (size_t left = pc_unpack_array(in); left && !in->failure; left--)
        pc_unpack_allocated(in, PC_PUSH(*known, pc_directory_unpack(in, &listing->arena)));
}

void pc_file_list_pack(const pc_file_list *listing, pc_buffer *out) {
    pack_directories(&listing->directories, out);
    pc_pack_array(out, listing->files.len);
    for (size_t i = 0; i < listing->files.len; i++)
        pc_candidate_pack(&listing->files.items[i], out);
    pc_pack_array(out, listing->patterns.len);
    for (size_t i = 0; i < listing->patterns.len; i++) {
        pc_pack_uint(out, listing->patterns.items[i].matched);
        pc_pack_uint(out, listing->patterns.items[i].is_transient);
        pc_pack_string(out, listing->patterns.items[i].problem);
    }
}

static void add_sighting(pc_directory *ours, const pc_directory *theirs) {
    ours->sightings += theirs->sightings;
    if (theirs->node < ours->node) {
        ours->node = theirs->node;
        ours->host = theirs->host;
    }
}

/* `places` gets each directory's index if it is new, or PC_NONE if the listing had it. */
static void absorb_directories(pc_file_list *listing, pc_ids *places, pc_unpacker *in) {
    pc_directory_index index = {0};
    pc_directories *all = &listing->directories;
    size_t old_count = all->len;
    for (size_t left = pc_unpack_array(in); left && !in->failure; left--) {
        pc_directory theirs = pc_directory_unpack(in, &listing->arena);
        const pc_directories old = {all->items, old_count};
        uint32_t id = PC_NONE;
        if (in->failure || !pc_directory_find(&index, &old, &theirs, &id) ||
            !PC_PUSH(*places, id == PC_NONE ? (uint32_t)all->len : PC_NONE))
            pc_unpack_fail(in, PC_ERR_NOMEM);
        else if (id == PC_NONE)
            pc_unpack_allocated(in, PC_PUSH(*all, theirs));
        else
            add_sighting(&all->items[id], &theirs);
    }
    pc_directory_index_free(&index);
}

bool pc_file_list_absorb(pc_file_list *listing, pc_unpacker *in, pc_error *err) {
    pc_ids places = {0};
    absorb_directories(listing, &places, in);
    for (size_t left = pc_unpack_array(in); left && !in->failure; left--) {
        pc_candidate file = pc_candidate_unpack(in, &listing->arena);
        file.directory = file.directory < places.len ? places.items[file.directory] : PC_NONE;
        pc_unpack_allocated(in, file.directory == PC_NONE || PC_PUSH(listing->files, file));
    }
    free(places.items);
    size_t inputs = pc_unpack_array(in);
    pc_unpack_allocated(in, PC_EXTEND(listing->patterns, inputs));
    for (size_t i = 0; i < inputs && !in->failure; i++) {
        pc_pattern_result *result = &listing->patterns.items[i];
        result->matched |= pc_unpack_uint(in) != 0;
        result->is_transient |= pc_unpack_uint(in) != 0;
        const char *problem = pc_unpack_optional_string(in, &listing->arena);
        result->problem = result->problem ? result->problem : problem;
    }
    return pc_unpack_finish(in, err);
}
