/* The answers that the page in web/ asks for, as JSON. The daemon gives them on request, and
 * an offline file has a choice of them inside. docs/api.md describes them. */
#pragma once

#include "report/web/question.h"

/* Renders the row of the registry that the topic names, for an offline file. */
bool pc_page_answer(pc_analysis_cache *cache, const pc_page_question *question, pc_buffer *out,
                    pc_error *err);

/* The page itself. Any data goes between the two parts. */
void pc_page_begin(pc_buffer *out, bool is_offline);
void pc_page_end(pc_buffer *out);
/* Its content security policy, which it also carries within, and what a served page adds to it. */
void pc_page_add_policy(pc_buffer *out);
#define PC_PAGE_MAY_ASK "; connect-src 'self'"
