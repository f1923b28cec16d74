"""Times the start of a session. It imports none of the harness, which would warm Python up."""

import json
import sys
from time import perf_counter

from benchmarks.workers import REPLY


def start() -> dict[str, object]:
    import numpy as np

    began = perf_counter()
    import webtensor as wt

    imported = perf_counter()
    with wt.profile() as profile:
        x = wt.asarray(np.arange(1024, dtype=np.float32), device="gpu")
        values = (x * 2 + 1).numpy()
    computed = perf_counter()
    modules = sum(name.partition(".")[0] == "webtensor" for name in sys.modules)
    exec("from webtensor import *", {})
    return {
        "import": imported - began,
        "first": computed - imported,
        "rest": perf_counter() - computed,
        "modules": modules,
        "values": values.tolist(),
        "dispatches": len(profile.dispatches),
        "adapter": wt.info().gpu,
    }


if __name__ == "__main__":
    sys.stdin.readline()
    print(f"\n{REPLY}{json.dumps(start())}", flush=True)
