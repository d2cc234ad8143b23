#include "job/output/report_file.h"

#include "base/atomic_file.h"
#include "base/log.h"

#include <signal.h>

static bool leave_out(const char *path, pc_file_list *listing, pc_error *err) {
    pc_path target;
    if (pc_file_is_stream(path))
        return true;
    if (!pc_path_resolve(path, &target, err))
        return false;
    for (size_t i = 0; i < listing->sources.len; i++) {
        pc_input_file *source = &listing->sources.items[i];
        bool is_output = false;
        if (strcmp(pc_path_base(source->real), pc_path_base(target.text)) == 0 &&
            !pc_path_leads_to(source->real, &target, &is_output, err))
            return false;
        if (!is_output)
            continue;
        if (!source->caught || !pc_bytes_ends(pc_bytes_of(path), ".svg"))
            return pc_fail(err, PC_ERR_USAGE, "%s is both an input and the output", path);
        source->path = NULL;
    }
    pc_input_files_sweep(&listing->sources);
    return pc_collect_spare_unfound(listing, target.text, err);
}

static bool check_name(const char *path, pc_error *err) {
    static const char *const others[] = {".png", ".jpg", ".jpeg", ".gif", ".pdf"};
    for (size_t i = 0; i < PC_COUNT(others); i++)
        if (pc_bytes_ends(pc_bytes_of(path), others[i]))
            return pc_fail(err, PC_ERR_USAGE, "pictures are SVG, so %s would be misnamed", path);
    return true;
}

bool pc_report_file_collect(pc_topology *topology, const pc_merge_options *options,
                            const char *path, pc_merge_result *result, pc_error *err) {
    return check_name(path, err) && pc_collect_find(topology, options, result, err) &&
           leave_out(path, &result->listing, err) &&
           pc_collect_plan(topology, options, result, err) &&
           pc_collect_read(topology, options, result, err);
}

bool pc_report_file_save(const char *path, pc_buffer *picture, pc_error *err) {
    if (!pc_buffer_finish(picture, err))
        return false;
    pc_new_file file;
    signal(SIGPIPE, SIG_DFL); /* a reader that has seen enough is no error */
    bool ok = pc_new_file_open(&file, path, false, err);
    if (ok)
        pc_buffer_add_bytes(&file.out, pc_buffer_bytes(picture));
    ok = ok && pc_new_file_close(&file, err) && pc_new_file_publish(&file, err);
    pc_new_file_discard(&file);
    bool is_svg = pc_bytes_starts(pc_buffer_bytes(picture), "<?xml");
    if (ok && is_svg && pc_bytes_ends(pc_bytes_of(path), ".html"))
        pc_log_warning("%s holds an SVG picture; a merge to that name writes the page", path);
    return ok;
}
