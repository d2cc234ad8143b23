#include "merge/match.h"

#include "merge/frame_name.h"

bool pc_frame_matches(pc_regex *regex, const pc_dictionary *dictionary, uint32_t frame,
                      pc_buffer *scratch) {
    pc_bytes name = pc_frame_name(dictionary, frame);
    pc_bytes file = pc_frame_file(dictionary, frame);
    if (pc_regex_search(regex, name) || (file.len && pc_regex_search(regex, file)))
        return true;
    if (!pc_builtin_parse(name).is_builtin)
        return false;
    scratch->len = 0;
    pc_builtin_spell(scratch, name);
    return pc_regex_search(regex, pc_buffer_bytes(scratch));
}
