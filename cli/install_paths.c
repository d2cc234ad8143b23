#include "cli/install_paths.h"

#include <stdlib.h>
#include <sys/auxv.h>

bool pc_part_find(const char *name, pc_path *path, pc_error *err) {
    static const char *const folders[] = {".", PC_PARTS_FOLDER};
    // NOLINTNEXTLINE(performance-no-int-to-ptr)
    const char *started_as = (const char *)getauxval(AT_EXECFN);
    pc_path self;
    pc_path folder;
    if (!realpath("/proc/self/exe", self.text) && !realpath(started_as, self.text))
        return pc_fail_errno(err, "cannot find this program's own file");
    pc_path_parent(self.text, &folder);
    bool is_found = false;
    for (size_t i = 0; !is_found && i < PC_COUNT(folders); i++) {
        pc_buffer place = {0};
        pc_buffer_printf(&place, "%s/%s/%s", folder.text, folders[i], name);
        is_found = realpath(pc_buffer_text(&place), path->text);
        pc_buffer_free(&place);
    }
    return is_found ||
           pc_fail(err, PC_ERR_IO, "%s is missing from %s/" PC_PARTS_FOLDER, name, folder.text);
}
