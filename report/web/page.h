/* Declares what the daemon and an offline file need of the page in web/: its HTML, and the settings
 * of the answers that it asks for. endpoints.c lists those. */
#pragma once

#include "report/registry.h"

/* The settings of all the page's answers. Zero is the default of everything. */
typedef struct {
    const char *id;     /* of the node to zoom into, or of a function */
    const char *search; /* a part of a name or a file, in any case */
    const char *rank;
    const char *of; /* the id of the function that a timeline follows */
    const char *series, *x0, *x1;
    bool inverted, split, show_all, leaks, children, paths;
} pc_page_question;

/* The page itself. Any data goes between the two parts. */
void pc_page_begin(pc_buffer *out, bool is_offline);
void pc_page_end(pc_buffer *out);
/* Its content security policy, which it also carries within, and what a served page adds to it. */
void pc_page_add_policy(pc_buffer *out);
#define PC_PAGE_MAY_ASK "; connect-src 'self'"
