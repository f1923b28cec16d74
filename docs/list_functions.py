"""Writes functions.md, by calling each public function on the GPU and watching what runs.

Arguments are guessed from a function's signature. If that fails, add a call to EXAMPLES.
"""

import inspect
import sys
import warnings
from collections import defaultdict
from pathlib import Path

import numpy as np

import webtensor as wt
from webtensor import _namespace

INTRODUCTION = """\
# Functions

Every public name, and where its work runs when the arrays are on `webgpu`. `make docs` writes this
page by calling each function once under `wt.profile()`, on small float32 or int64 arrays. Other
arguments can take another path, and float64 and complex128 always run on NumPy. `cuda` and `metal`
have [the same operations](backends.md). A method of `Array` runs where its function does.

| Runs | Meaning |
|---|---|
| GPU | kernels compute the result, when it is needed |
| view | the result shares the argument's memory, and nothing runs |
| no work | the result shares the argument's data until one of the two is written to |
| host | Python or NumPy makes the result, and no kernel runs |
| NumPy fallback | the values go to NumPy, which waits, is counted and warns once |
| waits | the call itself reads from the GPU, such as a length that depends on the values |
"""

PACKAGES = _namespace.SUBPACKAGES
PLACES = ("GPU", "view", "no work", "host", "NumPy fallback")
NO_FUNCTION = "not functions"
#: These take functions, trees, files or processes, and their own pages say what runs where.
OWN_PAGES = {
    "webtensor.transforms": "[transforms](transforms.md)",
    "webtensor.tree": "[transforms](transforms.md)",
    "webtensor.optim": "[training](training.md)",
    "webtensor.llm": "[language models](llm.md)",
    "webtensor.io": "[files](files.md)",
    "webtensor.api.kernels": "[your own kernels](kernels.md)",
    "webtensor.notebook": "[notebooks](notebooks.md)",
    "webtensor.distributed": "[several processes](distributed.md)",
}

#: The arrays that examples name. `m` is positive definite, and `v` and `i` are sorted.
ARRAYS = {
    "m": (np.eye(4) / 2 + 0.125).astype(np.float32),
    "v": np.array([0.125, 0.25, 0.5, 0.75], np.float32),
    "i": np.arange(4, dtype=np.int64),
    "z": np.full(4, 1j, np.complex64),
}

#: What to pass for a required parameter of this name. Any other gets one of the arrays.
ARGUMENTS = {
    "axis": "0", "axis1": "0", "axis2": "1", "source": "0", "destination": "1", "shape": "(4, 4)",
    "dtype": "wt.float32", "N": "4", "n": "4", "M": "4", "k": "2", "kth": "2", "start": "1",
    "stop": "4", "fill_value": "2.0", "indices": "i", "condition": "v > 0.3", "mask": "m > 0.3",
    "q": "0.5", "shift": "1", "reps": "2", "repeats": "2", "pad_width": "1",
    "indices_or_sections": "2",
}  # fmt: skip

#: What follows the function's name, where its signature does not say enough.
EXAMPLES = {
    "alibi_bias": "(v, 4, 4)",
    "allow_tf32": "(False)",
    "apply_along_axis": "(wt.sum, 0, m)",
    "astype": "(m, wt.int32)",
    "attention": "(*[m[None, None]] * 3)",
    "avg_pool1d": "(m, 2)",
    "avg_pool2d": "(m[None], 2)",
    "block": "([m, m])",
    "broadcast_shapes": "((1, 4), (4, 1))",
    "bytes": "(4)",
    "c_": "[v, v]",
    "clip": "(m, 0, 1)",
    "conv1d": "(m, m[None])",
    "conv2d": "(m[None], m[None, None])",
    "copyto": "(m, v)",
    "cross": "(v[:3], v[1:])",
    "delete": "(v, 1)",
    "dsplit": "(m[None], 2)",
    "einsum": "('ij,jk', m, m)",
    "embedding": "(i, m)",
    "eval": "(m + 1)",
    "frombuffer": "(bytes(8))",
    "fromfunction": "(wt.add, (4, 4))",
    "fromiter": "(range(4), int)",
    "imag": "(z)",
    "indices": "((4, 4))",
    "insert": "(v, 1, 0)",
    "integers": "(4, size=4)",
    "kaiser": "(4, 8.6)",
    "max_pool1d": "(m, 2)",
    "max_pool2d": "(m[None], 2)",
    "mgrid": "[:4, :4]",
    "multi_dot": "([m, m, m])",
    "multivariate_normal": "(v, m)",
    "nll_loss": "(m, i)",
    "ogrid": "[:4, :4]",
    "one_hot": "(i, 4)",
    "printoptions": "()",
    "quantize": "(m, 'float16')",
    "r_": "[v, v]",
    "rand": "(4)",
    "randint": "(4, size=4)",
    "randn": "(4)",
    "ravel_multi_index": "((i, i), (4, 4))",
    "real": "(z)",
    "resize": "(v, (4, 3))",
    "rope": "(m[None, None], i)",
    "select": "([m > 0.3], [m])",
    "set_state": "(wt.random.get_state())",
    "sliding_window_view": "(v, 2)",
    "spawn": "(2)",
    "synchronize": "(m + 1)",
    "tensorinv": "(m, 1)",
    "tensorsolve": "(m, v)",
    "use": "('webgpu')",
    "where": "(m > 0.3, m, 0)",
}


def topics():
    """Each topic's title, and its public names as they are written after `wt.`."""
    wired = sorted(topic[4:] for topic in _namespace.TOPICS if topic.startswith("api."))
    found = {name.capitalize(): getattr(wt.api, name).__all__ for name in wired}
    found |= {"Transforms": wt.transforms.__all__, "Files": wt.io.__all__}
    listed = {name for names in found.values() for name in names} | set(PACKAGES)
    found["Control"] = [*found["Control"], *(name for name in wt.__all__ if name not in listed)]
    for package in PACKAGES:
        found[f"`{package}`"] = [f"{package}.{name}" for name in getattr(wt, package).__all__]
    methods = [name for name in dir(wt.random.Generator) if not name.startswith("_")]
    found["`random.Generator`"] = [f"random.default_rng().{name}" for name in methods]
    return found


def calls(name, function):
    """The source of calls that might work."""
    example = EXAMPLES.get(name, EXAMPLES.get(name.rpartition(".")[2]))
    if example is not None:
        return [name + example]
    if hasattr(function, "nin"):
        required = ["x"] * function.nin
    else:
        parameters = inspect.signature(function).parameters.values()
        required = [
            p.name for p in parameters if p.default is p.empty and p.kind < p.VAR_POSITIONAL
        ]
        required = required or [p.name for p in parameters if p.kind == p.VAR_POSITIONAL]
    return [f"{name}({', '.join(ARGUMENTS.get(p, array) for p in required)})" for array in ARRAYS]


def arrays_in(tree):
    if isinstance(tree, list | tuple):
        return [array for branch in tree for array in arrays_in(branch)]
    return [tree] if isinstance(tree, wt.Array) else []


def observe(call):
    """Where the call's work ran, and whether the call waited for the GPU."""
    # Computed there, so that reading one shows as a transfer.
    given = {name: -wt.asarray(-values) for name, values in ARRAYS.items()}
    wt.synchronize(given)
    with wt.profile() as whole:
        with wt.profile() as recording:
            results = arrays_in(eval(f"wt.{call}", {"wt": wt}, dict(given)))
        wt.synchronize(results, given)
    waits = any(each.direction == "download" for each in recording.transfers)
    if whole.fallbacks:
        return "NumPy fallback", False
    if whole.dispatches:
        return "GPU", waits
    if any(wt.may_share_memory(result, array) for result in results for array in given.values()):
        return "view", waits
    shared = any(a._cell.node is b._cell.node for a in results for b in given.values())
    return "no work" if shared else "host", waits


def exported(module):
    """Its public names, as they are written after `wt.`."""
    package = module.rpartition(".")[2]
    prefix = f"{package}." if package in PACKAGES else ""
    return [prefix + name for name in sys.modules[module].__all__]


def place_of(name):
    """The row that a public name belongs in."""
    member = eval(f"wt.{name}")
    for module, page in OWN_PAGES.items():
        if name in exported(module):
            return f"see {page}"
    if name not in EXAMPLES and (isinstance(member, type) or not callable(member)):
        return NO_FUNCTION
    failures = []
    for call in calls(name, member):
        try:
            place, waits = observe(call)
        except Exception as error:
            failures.append(f"{call}: {error!r}")
        else:
            return f"{place}, waits" if waits else place
    raise LookupError(failures[0])


def main():
    warnings.simplefilter("ignore")
    wt.use("webgpu")
    order = [*(place + end for place in PLACES for end in ("", ", waits")), NO_FUNCTION]
    order += dict.fromkeys(f"see {page}" for page in OWN_PAGES.values())
    page, failures = [INTRODUCTION], []
    for title, names in topics().items():
        rows = defaultdict(list)
        for name in sorted(set(names), key=str.lower):
            try:
                rows[place_of(name)].append(f"`{name.rpartition('.')[2]}`")
            except LookupError as error:
                failures.append(str(error))
        page += [f"## {title}\n", "| Runs | Names |", "|---|---|"]
        page += [f"| {place} | {', '.join(rows[place])} |" for place in order if place in rows]
        page += [""]
    if failures:
        sys.exit("These need an entry in EXAMPLES:\n" + "\n".join(failures))
    Path(__file__).with_name("functions.md").write_text("\n".join(page))


if __name__ == "__main__":
    main()
