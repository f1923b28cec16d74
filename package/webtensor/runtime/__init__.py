"""Where and when a graph is evaluated: devices, placement, memory, reading and profiling."""

import threading

#: Held while nodes are settled or a device is used.
LOCK = threading.RLock()
