/* Escapes text for SVG and other XML. */
#pragma once

#include "base/buffer.h"

/* Any bytes, made printable, as the content of an element or of an attribute in double quotes. */
void pc_xml_add_text(pc_buffer *out, pc_bytes text);
