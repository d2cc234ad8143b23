#include "job/output/report_file.h"

#include "base/atomic_file.h"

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

bool pc_report_file_check_name(const char *path, pc_error *err) {
    static const char *const others[] = {".png", ".jpg", ".jpeg", ".gif", ".pdf"};
    for (size_t i = 0; i < PC_COUNT(others); i++)
        if (pc_bytes_ends(pc_bytes_of(path), others[i]))
            return pc_fail(err, PC_ERR_USAGE, "pictures are SVG, so %s would be misnamed", path);
    return true;
}

bool pc_report_file_collect(pc_topology *topology, const pc_merge_options *options,
                            const char *path, pc_merge_result *result, pc_error *err) {
    return pc_collect_find(topology, options, result, err) &&
           leave_out(path, &result->listing, err) &&
           pc_collect_plan(topology, options, result, err) &&
           pc_collect_read(topology, options, result, err);
}
