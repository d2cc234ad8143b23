/* What `profconcat run` and the sampler agree on: its file, and its environment variables. */
#pragma once

#define PC_SAMPLER_NAME "libprofconcat-sampler.so"

#define PC_SETTING_OUTPUT "PROFCONCAT_OUTPUT"
#define PC_SETTING_EVERY "PROFCONCAT_EVERY"
#define PC_SETTING_PUSH "PROFCONCAT_PUSH"
#define PC_SETTING_RATE "PROFCONCAT_RATE"
/* The process that writes the rank's own file. Any other that sees this is a descendant of it. */
#define PC_SETTING_PID "PROFCONCAT_RUN_PID"
/* The origin line of the process whose job and rank this one has. */
#define PC_SETTING_ORIGIN "PROFCONCAT_ORIGIN"
/* "follow" or "no-follow", from `python -m profconcat --engine sample`. */
#define PC_SETTING_SAMPLE_ENGINE "PROFCONCAT_SAMPLE_ENGINE"

enum { PC_SAMPLER_RATE = 100, PC_SAMPLER_RATE_MAX = 10000 };
