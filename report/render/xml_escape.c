#include "report/render/xml_escape.h"

#include "base/text.h"
#include "report/render/options.h"

void pc_xml_add_text(pc_buffer *out, pc_bytes text) {
    static const char special[] = "&<>\"";
    static const char *const entities[] = {"&amp;", "&lt;", "&gt;", "&quot;"};
    pc_buffer printable = {0};
    pc_text_add_printable(&printable, text);
    for (size_t i = 0; i < printable.len; i++) {
        const char *found = memchr(special, printable.data[i], PC_COUNT(entities));
        if (found)
            pc_buffer_add_text(out, entities[found - special]);
        else
            pc_buffer_add_byte(out, printable.data[i]);
    }
    pc_scratch_free(&printable, out);
}
