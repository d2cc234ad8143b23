/* Demangles C++ names, if the build has the static C++ library. */
#pragma once

/* A C++ name as it is written, for the caller to free; or NULL. */
char *pc_demangle(const char *name);
