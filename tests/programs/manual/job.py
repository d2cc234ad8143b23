"""A job that holds some memory, for the manual's examples of memray."""

import time

blocks = [bytearray(1 << 20) for _ in range(4)]
time.sleep(0.05)  # long enough for a few samples of resident memory
