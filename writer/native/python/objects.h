/* Decodes Python's strings and line tables, which may be stale. Safe in a signal handler. */
#pragma once

#include "writer/native/python/interpreter.h"

/* Gives as much of a str as fits in `room`, as UTF-8. False if the object is no str. */
bool pc_python_text(const pc_python *python, pc_memory *memory, uintptr_t object, uint8_t *room,
                    size_t size, pc_bytes *text);
/* The line of the instruction that lies `offset` bytes into a code object's, by its line table. */
int pc_python_line(const pc_python *python, pc_memory *memory, uintptr_t table, int first_line,
                   int64_t offset);
