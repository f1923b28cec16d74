"""A user's first program, which says where it ran."""

import json
import sys

import webtensor as wt

with wt.use("gpu"), wt.profile() as profile:
    x = wt.asarray([[1.0, 2.0], [3.0, 4.0]])
    values = (x @ x + 1).tolist()
on_gpu = bool(profile.dispatches) and not profile.fallbacks
print(json.dumps([values, on_gpu, sys.platform, sys.version, wt.__file__]))
