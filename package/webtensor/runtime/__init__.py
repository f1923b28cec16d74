"""Where and when a graph is evaluated: devices, placement, memory, reading and profiling."""

import os
import threading

#: Held while nodes are settled, an array is written to, or a device is used.
LOCK = threading.RLock()

if hasattr(os, "register_at_fork"):
    # A child has only the thread that forked, so no other may be halfway through an evaluation.
    os.register_at_fork(
        before=LOCK.acquire, after_in_parent=LOCK.release, after_in_child=LOCK.release
    )
