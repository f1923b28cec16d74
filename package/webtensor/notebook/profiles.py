"""A profile as HTML: the kernels with their times and WGSL, the fallbacks, and `auto`'s choices."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from typing import Any

from webtensor.notebook import page
from webtensor.runtime.profiling import Profile

#: Each row carries its WGSL, which would swell the notebook's file.
_MOST_KERNELS = 40


def to_html(profile: Profile) -> str:
    runs, choices = defaultdict(list), defaultdict(list)
    for dispatch in profile.dispatches:
        runs[dispatch.kernel, dispatch.ops, dispatch.shape, dispatch.source].append(dispatch)
    for decision in profile.decisions:
        choices[decision.device, decision.reason].append(decision)
    kernels: list[dict[str, Any]] = [
        {"dispatch": same[0], "runs": len(same), "seconds": _total(x.seconds for x in same)}
        for same in runs.values()
    ]
    kernels.sort(key=lambda row: -(row["seconds"] or 0))
    decisions = [
        {
            "decision": same[0],
            "runs": len(same),
            "cpu_seconds": _total(x.cpu_seconds for x in same),
            "gpu_seconds": _total(x.gpu_seconds for x in same),
        }
        for same in choices.values()
    ]
    moved: Counter[str] = Counter()
    for transfer in profile.transfers:
        moved[transfer.direction] += transfer.nbytes
    return page.render(
        "profile",
        profile=profile,
        seconds=_total(row["seconds"] for row in kernels),
        kernels=kernels[:_MOST_KERNELS],
        hidden=len(kernels[_MOST_KERNELS:]),
        moved=moved,
        fallbacks=Counter(profile.fallbacks),
        decisions=decisions,
    )


def _total(times: Iterable[float | None]) -> float | None:
    known = [seconds for seconds in times if seconds is not None]
    return sum(known) if known else None
