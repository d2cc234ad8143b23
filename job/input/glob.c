/* Expands patterns and directories into files. Parallel file systems suffer from metadata calls, so
 * each directory is listed once, and a file is asked for its type only if the listing does not
 * tell. */
#include "base/atomic_file.h"
#include "base/env/launcher.h"
#include "base/env/origin.h"
#include "base/env/path_pattern.h"
#include "job/input/file_list.h"
#include "job/io_error.h"

#include <dirent.h>
#include <errno.h>
#include <sys/stat.h>

typedef struct {
    const char *name;
    unsigned char type;
} entry;

typedef struct {
    pc_directory identity;
    uint32_t listed_as; /* its index in the listing, once it has been searched for files */
    bool is_known;      /* rank 0 has its files */
    bool is_read;
    PC_VECTOR(entry) entries;
    pc_strings origin_files; /* their names; later, also names that were looked up */
    size_t origin_file_count;
} folder;

typedef struct {
    pc_file_list *listing;
    const pc_directories *known;
    pc_directory_index known_index;
    uint32_t node;
    const char *host;
    const pc_texts *inputs;
    uint32_t input;            /* the one at hand */
    pc_pattern_result *result; /* of that */
    pc_buffer path;            /* of the place at hand, as the user would write it */
    uint32_t anchor;           /* the first folder of the input at hand, or PC_NONE */
    size_t anchor_len;         /* of its spelling */
    bool leaves_anchor;        /* the input has led, or could on other nodes lead, out of that */
    pc_strings spellings, real_paths, files;
    pc_ids folder_of;          /* by spelling */
    PC_VECTOR(folder) folders; /* by real path */
    bool out_of_memory;
} expander;

static bool allocated(expander *x, bool ok) {
    x->out_of_memory |= !ok;
    return ok;
}

static const char *keep(expander *x, pc_bytes text) {
    const char *copy = text.len ? pc_arena_copy(&x->listing->arena, text) : "";
    return allocated(x, copy) ? copy : "";
}

static void note_problem(expander *x, const char *path) {
    if (errno == ENOENT || errno == ENOTDIR || !allocated(x, errno != ENOMEM) ||
        x->result->is_transient || (x->result->problem && pc_path_is_to_blame(errno)))
        return;
    x->result->is_transient = !pc_path_is_to_blame(errno);
    pc_error problem;
    pc_error_set_errno(&problem, "%s", path);
    x->result->problem = keep(x, pc_bytes_of(problem.text));
}

static uint32_t identify_folder(expander *x, const char *path) {
    folder found = {.listed_as = PC_NONE};
    if (!pc_directory_identify(&found.identity, path, &x->listing->arena)) {
        note_problem(x, path);
        return PC_NONE;
    }
    found.identity.host = x->host;
    found.identity.node = x->node;
    found.identity.sightings = 1;
    uint32_t known = PC_NONE;
    allocated(x, !x->known->len ||
                     pc_directory_find(&x->known_index, x->known, &found.identity, &known));
    found.is_known = known != PC_NONE;
    uint32_t id = pc_strings_intern(&x->real_paths, pc_bytes_of(found.identity.path));
    return allocated(x, id < x->folders.len || (id != PC_NONE && PC_PUSH(x->folders, found)))
               ? id
               : PC_NONE;
}

/* Notes that the input at hand has entered a folder, spelt with `len` bytes of the path at hand. */
static void follow_anchor(expander *x, uint32_t id, size_t len) {
    if (id == PC_NONE) {
        x->leaves_anchor = true;
    } else if (x->anchor == PC_NONE) {
        x->anchor = id;
        x->anchor_len = len;
        x->result->anchor = len ? keep(x, (pc_bytes){x->path.data, len}) : ".";
    } else if (x->node == 0 && !x->leaves_anchor) {
        x->leaves_anchor = !pc_directory_lies_in(
            &x->folders.items[id].identity, &x->folders.items[x->anchor].identity,
            pc_bytes_slice(pc_buffer_bytes(&x->path), x->anchor_len, len));
    }
}

/* The folder that the first `len` bytes of the path at hand name, or PC_NONE. */
static uint32_t folder_at(expander *x, size_t len) {
    uint32_t spelling =
        pc_strings_intern(&x->spellings, len ? (pc_bytes){x->path.data, len} : pc_bytes_of("."));
    if (!allocated(x, spelling != PC_NONE))
        return PC_NONE;
    if (spelling == x->folder_of.len) {
        uint32_t id = identify_folder(x, (const char *)x->spellings.items[spelling].data);
        if (!allocated(x, PC_PUSH(x->folder_of, id)))
            return PC_NONE;
    }
    uint32_t id = spelling < x->folder_of.len ? x->folder_of.items[spelling] : PC_NONE;
    follow_anchor(x, id, len);
    return id;
}

/* Enters a folder in the listing. False if its files are none of this node's business. */
static bool search_for_files(expander *x, uint32_t id) {
    folder *f = id < x->folders.len ? &x->folders.items[id] : NULL;
    if (f && f->listed_as == PC_NONE &&
        allocated(x, PC_PUSH(x->listing->found_by, x->input) &&
                         PC_PUSH(x->listing->directories, f->identity)))
        f->listed_as = (uint32_t)x->listing->directories.len - 1;
    return f && !f->is_known && !x->out_of_memory;
}

static void add_entry(expander *x, folder *f, const struct dirent *found) {
    pc_bytes name = pc_bytes_of(found->d_name);
    if (pc_bytes_is(name, ".") || pc_bytes_is(name, ".."))
        return;
    allocated(x, PC_PUSH(f->entries, (entry){keep(x, name), found->d_type}));
    if (name.data[0] == '.' && pc_bytes_ends(name, "." PC_ORIGIN_SUFFIX))
        allocated(x, pc_strings_intern(&f->origin_files, name) != PC_NONE);
}

/* False, with errno set, if the first try fails. */
static bool read_folder(expander *x, folder *f) {
    if (f->is_read)
        return true;
    f->is_read = true;
    DIR *stream = opendir(f->identity.path);
    const struct dirent *found;
    while (stream && (errno = 0, found = readdir(stream)))
        add_entry(x, f, found);
    int failure = errno;
    f->origin_file_count = f->origin_files.len;
    if (stream)
        closedir(stream);
    errno = failure;
    return !failure;
}

static bool lists_origin_file(folder *f, const char *name) {
    pc_path hidden;
    pc_error ignored;
    return f->origin_file_count &&
           pc_path_hidden_beside(name, PC_ORIGIN_SUFFIX, &hidden, &ignored) &&
           pc_strings_intern(&f->origin_files, pc_bytes_of(hidden.text)) < f->origin_file_count;
}

static const char *either(const char *a, const char *b) {
    return *a && (!*b || strcmp(a, b) < 0) ? a : b;
}

/* A file that two inputs match counts once, whichever of them comes first. */
static void add_candidate(expander *x, pc_candidate file) {
    x->result->matched = true;
    uint32_t id = pc_strings_intern(&x->files, pc_bytes_of(file.real));
    pc_candidates *files = &x->listing->files;
    if (id >= files->len) {
        allocated(x, id != PC_NONE && PC_PUSH(*files, file));
        return;
    }
    pc_candidate *old = &files->items[id];
    const pc_candidate first = *old;
    if (file.rank < first.rank || (file.rank == first.rank && strcmp(file.path, first.path) < 0))
        *old = file;
    old->host = either(first.host, file.host);
    old->job = either(first.job, file.job);
    old->found_by = PC_MIN(first.found_by, file.found_by);
    old->input = strcmp(x->inputs->items[first.input], x->inputs->items[file.input]) < 0
                     ? first.input
                     : file.input;
}

static void add_file(expander *x, uint32_t folder_id, const pc_captures *captures, pc_found_by how,
                     bool is_stream) {
    folder *f = &x->folders.items[folder_id];
    pc_candidate file = pc_candidate_at(keep(x, pc_buffer_bytes(&x->path)));
    const char *name = pc_path_base(file.path);
    pc_buffer real = {0};
    pc_buffer_printf(&real, "%s/%s", strcmp(f->identity.path, "/") ? f->identity.path : "", name);
    file.real = keep(x, pc_buffer_bytes(&real));
    file.host = keep(x, captures->host);
    file.job = keep(x, captures->job);
    file.directory = f->listed_as;
    file.rank = captures->rank;
    file.input = x->input;
    file.found_by = how;
    file.kind = is_stream ? PC_FILE_STREAM : PC_FILE_PROFILE;
    if (f->is_read)
        file.side_file = lists_origin_file(f, name) ? PC_SIDE_FILE_PRESENT : PC_SIDE_FILE_ABSENT;
    if (allocated(x, !real.failure))
        add_candidate(x, file);
    pc_buffer_free(&real);
}

static bool is_directory(expander *x, entry e) {
    struct stat status;
    if (e.type != DT_LNK && e.type != DT_UNKNOWN)
        return e.type == DT_DIR;
    const char *path = pc_buffer_text(&x->path);
    if (stat(path, &status) == 0)
        return S_ISDIR(status.st_mode);
    if (!pc_path_is_to_blame(errno))
        note_problem(x, path);
    return false;
}

static bool may_be_link(expander *x, entry e) {
    struct stat status;
    if (e.type != DT_UNKNOWN)
        return e.type == DT_LNK;
    return lstat(pc_buffer_text(&x->path), &status) != 0 || S_ISLNK(status.st_mode);
}

static void enter(expander *x) {
    if (x->path.len && !pc_bytes_ends(pc_buffer_bytes(&x->path), "/"))
        pc_buffer_add_byte(&x->path, '/');
}

/* NOLINTBEGIN(misc-no-recursion): one level for each part of a path */
static void expand(expander *x, pc_bytes pattern, pc_captures captures, bool caught);

/* Follows the entries of the folder at hand that match `part`. With no `part` it takes its files.
 */
static void match_entries(expander *x, pc_bytes part, pc_bytes rest, bool is_last,
                          pc_captures captures) {
    size_t len = x->path.len;
    uint32_t id = folder_at(x, len);
    bool wants_files = is_last && search_for_files(x, id);
    if (id == PC_NONE || (is_last && !wants_files && !(part.len && x->result->caught_directory)))
        return;
    if (!read_folder(x, &x->folders.items[id]))
        note_problem(x, x->path.len ? pc_buffer_text(&x->path) : ".");
    for (size_t i = 0; i < x->folders.items[id].entries.len && !x->out_of_memory; i++) {
        entry e = x->folders.items[id].entries.items[i];
        pc_captures matched = captures;
        pc_bytes pattern = part.len ? part : pc_bytes_of("*");
        pc_bytes parent = pc_name_of_parent(pc_bytes_of(e.name));
        bool is_child = is_last && e.type != DT_DIR && parent.len &&
                        pc_pattern_match(pattern, parent, &matched);
        if (!is_child)
            matched = captures;
        if (!is_child && !pc_pattern_match(pattern, pc_bytes_of(e.name), &matched))
            continue;
        x->path.len = len;
        pc_buffer_add_text(&x->path, e.name);
        if (!is_directory(x, e)) {
            x->leaves_anchor |= !is_last && may_be_link(x, e);
            if (wants_files)
                add_file(x, id, &matched, PC_CAUGHT, false);
        } else if (part.len) {
            x->result->caught_directory |= is_last;
            enter(x);
            expand(x, rest, matched, true);
        }
    }
}

/* For a pattern such as rank%d/prof, whose last part is a plain name: the path at hand. */
static void add_children(expander *x, uint32_t id, const pc_captures *captures) {
    const char *path = keep(x, pc_buffer_bytes(&x->path));
    folder *f = &x->folders.items[id];
    if (!read_folder(x, f) && !pc_path_is_to_blame(errno)) /* a drop box cannot be listed */
        note_problem(x, f->identity.path);
    for (size_t i = 0; i < f->entries.len; i++) {
        const char *name = f->entries.items[i].name;
        if (!pc_bytes_is(pc_name_of_parent(pc_bytes_of(name)), pc_path_base(path)))
            continue;
        x->path.len = (size_t)(pc_path_base(path) - path);
        pc_buffer_add_text(&x->path, name);
        add_file(x, id, captures, PC_NAMED_IN_MATCHED_DIR, false);
    }
}

/* The path at hand is complete, and may be a file or a directory. */
static void take_path(expander *x, pc_captures captures, bool caught) {
    const char *path = pc_buffer_text(&x->path);
    struct stat status = {0};
    if (stat(path, &status) != 0 && (!pc_path_is_to_blame(errno) || lstat(path, &status) != 0)) {
        note_problem(x, path);
        if (x->anchor != PC_NONE) /* the file's absence is shared only if its folder is */
            folder_at(x, (size_t)(pc_path_base(path) - path));
    } else if (S_ISDIR(status.st_mode)) {
        x->result->is_pattern = true;
        enter(x);
        match_entries(x, pc_bytes_of(""), pc_bytes_of(""), true, captures);
    } else {
        bool is_stream = !caught && !S_ISREG(status.st_mode) && !S_ISLNK(status.st_mode);
        x->leaves_anchor |= !S_ISREG(status.st_mode);
        /* Each process has its own /dev/stdin, and only rank 0's is the user's. */
        if (is_stream && x->node > 0 &&
            (pc_bytes_starts(pc_bytes_of(path), "/dev/") ||
             pc_bytes_starts(pc_bytes_of(path), "/proc/")))
            return;
        uint32_t id = folder_at(x, (size_t)(pc_path_base(path) - path));
        if (!search_for_files(x, id))
            return;
        add_file(x, id, &captures, caught ? PC_NAMED_IN_MATCHED_DIR : PC_NAMED, is_stream);
        if (caught)
            add_children(x, id, &captures);
    }
}

static void expand(expander *x, pc_bytes pattern, pc_captures captures, bool caught) {
    while (pattern.len) {
        size_t len = pattern.len;
        pc_bytes part = pc_bytes_split(&pattern, '/');
        if (pc_pattern_is_pattern(part)) {
            match_entries(x, part, pattern, part.len == len, captures);
            return;
        }
        pc_buffer_add(&x->path, part.data, PC_MIN(part.len + 1, len));
    }
    take_path(x, captures, caught);
}
/* NOLINTEND(misc-no-recursion) */

/* A file may well be called run[1].prof. */
static bool is_literal(expander *x, const char *input) {
    struct stat status;
    if (!pc_pattern_is_pattern(pc_bytes_of(input)))
        return true;
    if (pc_pattern_has_rank(pc_bytes_of(input)))
        return false;
    if (lstat(input, &status) == 0)
        return true;
    if (pc_path_is_to_blame(errno))
        return false;
    note_problem(x, input);
    return true;
}

static void expand_input(expander *x, const char *input) {
    x->path.len = 0;
    if (strcmp(input, "-") == 0) {
        pc_candidate file = pc_candidate_at("standard input");
        file.real = "-";
        file.kind = PC_FILE_STREAM;
        if (x->node == 0)
            add_candidate(x, file);
    } else if (!is_literal(x, input)) {
        x->result->is_pattern = true;
        expand(x, pc_bytes_of(input), PC_NO_CAPTURES, true);
    } else {
        pc_buffer_add_text(&x->path, input);
        take_path(x, PC_NO_CAPTURES, false);
    }
}

bool pc_file_list_expand(pc_file_list *listing, const pc_texts *inputs, uint32_t node,
                         const pc_directories *known, pc_error *err) {
    char host[PC_HOST_NAME_SIZE];
    expander x = {.listing = listing, .known = known, .node = node, .inputs = inputs};
    x.host = keep(&x, pc_bytes_of(pc_host_name(host)));
    allocated(&x, PC_EXTEND(listing->patterns, inputs->len));
    for (size_t i = 0; i < inputs->len && !x.out_of_memory; i++) {
        x.input = (uint32_t)i;
        x.result = &listing->patterns.items[i];
        x.anchor = PC_NONE;
        x.leaves_anchor = false;
        expand_input(&x, inputs->items[i]);
        if (x.leaves_anchor)
            x.result->anchor = NULL;
    }
    allocated(&x, !x.path.failure);
    for (size_t i = 0; i < x.folders.len; i++) {
        free(x.folders.items[i].entries.items);
        pc_strings_free(&x.folders.items[i].origin_files);
    }
    free(x.folders.items);
    free(x.folder_of.items);
    pc_directory_index_free(&x.known_index);
    pc_strings_free(&x.spellings);
    pc_strings_free(&x.real_paths);
    pc_strings_free(&x.files);
    pc_buffer_free(&x.path);
    return !x.out_of_memory || pc_fail_nomem(err);
}
