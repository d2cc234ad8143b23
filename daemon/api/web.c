/* The routes that send the page itself. */
#include "daemon/api/api.h"
#include "report/web/page.h"

void pc_send_page(pc_request *request, unsigned status) {
    pc_buffer text = {0};
    pc_page_add_policy(&text);
    pc_buffer_add_text(&text, PC_PAGE_MAY_ASK "; frame-ancestors 'none'");
    pc_request_add_header(request, "Content-Security-Policy", pc_buffer_text(&text));
    text.len = 0;
    pc_page_begin(&text, false);
    pc_page_end(&text);
    pc_answer_with(request, status, PC_HTML, &text);
}

void pc_api_page(pc_server *server, pc_request *request) {
    (void)server;
    pc_send_page(request, PC_HTTP_OK);
}
