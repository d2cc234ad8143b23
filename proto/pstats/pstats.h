/* Reads and writes Python's pstats dumps. A dump is one marshalled dict,
 *     {(file, line, name): (primitive calls, calls, self, cumulative, callers)}
 * where callers is {(file, line, name): (calls, primitive calls, self, cumulative) or calls}. */
#pragma once

#include "proto/format.h"

/* Marshal's type codes. With PC_MARSHAL_FLAG the object takes the next slot for references. */
enum {
    PC_MARSHAL_FLAG = 0x80,
    PC_MARSHAL_DICT = '{',
    PC_MARSHAL_DICT_END = '0',
    PC_MARSHAL_TUPLE = '(',
    PC_MARSHAL_SMALL_TUPLE = ')',
    PC_MARSHAL_INT = 'i',
    PC_MARSHAL_INT64 = 'I',
    PC_MARSHAL_LONG = 'l',
    PC_MARSHAL_FLOAT = 'g',
    PC_MARSHAL_TEXT_FLOAT = 'f',
    PC_MARSHAL_SHORT_ASCII = 'z',
    PC_MARSHAL_SHORT_ASCII_INTERNED = 'Z',
    PC_MARSHAL_ASCII = 'a',
    PC_MARSHAL_ASCII_INTERNED = 'A',
    PC_MARSHAL_UTF8 = 'u',
    PC_MARSHAL_INTERNED = 't',
    PC_MARSHAL_BYTES = 's',
    PC_MARSHAL_REF = 'r',
    PC_MARSHAL_STRING_REF = 'R',
    PC_MARSHAL_TRUE = 'T',
    PC_MARSHAL_CODE = 'c',
    PC_MARSHAL_DIGIT_BITS = 15,
};

/* Python 3.15 shows a dict as samples if it has the entry (KEY,): True. */
#define PC_PSTATS_SAMPLED_KEY "__sampled__"

/* Writes the dict. Without references Python 2 loads it too, but it is twice the size. */
bool pc_pstats_write_dict(const pc_profile *profile, uint32_t metric, bool references,
                          pc_buffer *out, pc_error *err);
