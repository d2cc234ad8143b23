#include "report/render/xml_escape.h"

#include "base/text.h"
#include "report/render/options.h"

void pc_xml_add_text(pc_buffer *out, pc_bytes text) {
    static const char special[] = "&<>\"";
    static const char *const entities[] = {"&amp;", "&lt;", "&gt;", "&quot;"};
    pc_buffer printable = {0};
    pc_text_add_printable(&printable, text);
    for (const char *rest = pc_buffer_text(&printable); *rest;) {
        size_t plain = strcspn(rest, special);
        pc_buffer_add(out, rest, plain);
        rest += plain;
        if (*rest)
            pc_buffer_add_text(out, entities[strchr(special, *rest++) - special]);
    }
    pc_scratch_free(&printable, out);
}
