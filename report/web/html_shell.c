/* Writes the page as one HTML document. Its policy admits only its own script and style. */
#include "base/text.h"
#include "report/web/page.h"

/* From web/, by report/CMakeLists.txt. */
extern const pc_bytes pc_web_script, pc_web_style, pc_web_script_hash, pc_web_style_hash;

/* Three bars. Chromium loads it again at each change of the URL, and as SVG that takes 3 ms. */
#define ICON                                                                                       \
    "iVBORw0KGgoAAAANSUhEUgAAACAAAAAgAgMAAAAOFJJnAAAACVBMVEUAAAAqeNbody70kOE9AAAAAXRSTlMAQObY"     \
    "ZgAAACBJREFUeNpjYMAArKFgEEApA4fJAZQzMAHXqlVUYWAAAN5GKtE6o2LjAAAAAElFTkSuQmCC"

void pc_page_add_policy(pc_buffer *out) {
    pc_buffer_add_text(out, "default-src 'none'; script-src 'sha256-");
    pc_text_add_base64(out, pc_web_script_hash);
    pc_buffer_add_text(out, "'; style-src 'sha256-");
    pc_text_add_base64(out, pc_web_style_hash);
    pc_buffer_add_text(out, "'; img-src data:; base-uri 'none'; form-action 'none'; "
                            "require-trusted-types-for 'script'");
}

void pc_page_begin(pc_buffer *out, bool is_offline) {
    pc_buffer_add_text(out, "<!doctype html>\n<html lang=\"en\">\n<meta charset=\"utf-8\">\n"
                            "<meta http-equiv=\"Content-Security-Policy\" content=\"");
    pc_page_add_policy(out);
    pc_buffer_add_text(out, is_offline ? "" : PC_PAGE_MAY_ASK);
    pc_buffer_add_text(
        out, "\">\n<meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n"
             "<meta name=\"referrer\" content=\"no-referrer\">\n<title>profconcat</title>\n"
             "<link rel=\"icon\" href=\"data:image/png;base64," ICON "\">\n<style>");
    pc_buffer_add_bytes(out, pc_web_style);
    pc_buffer_add_text(out, "</style>\n<body>\n<noscript>This page needs JavaScript.</noscript>\n");
}

void pc_page_end(pc_buffer *out) {
    pc_buffer_add_text(out, "<script type=\"module\">");
    pc_buffer_add_bytes(out, pc_web_script);
    pc_buffer_add_text(out, "</script>\n");
}
