/* What standard output can show. */
#pragma once

#include "report/render/options.h"

/* Sets the view's width, colour and ascii from the terminal and the environment. */
void pc_terminal_detect(pc_render_options *view);
