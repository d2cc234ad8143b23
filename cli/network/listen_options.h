/* The options of every command that listens. */
#pragma once

#include "base/options.h"

extern const pc_option pc_listen_options[]; /* they fill a pc_daemon_options */
