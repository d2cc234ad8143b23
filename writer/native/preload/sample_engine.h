/* Does what `python -m profconcat --engine sample` asks beyond `profconcat run`. */
#pragma once

/* At the start. It ends the process if that needs Python's frames, and they cannot be read. */
void pc_sample_engine_start(void);
