"""Describes all that users may rely on. `python -m tests.public_names` renews the snapshot."""

import argparse
import ast
import dataclasses
import dis
import inspect
import re
import sys
from itertools import pairwise
from pathlib import Path
from types import ModuleType
from typing import get_args

import numpy as np

import webtensor as wt
from webtensor.cli import commands

SNAPSHOT = Path(__file__).with_suffix(".txt")
HEADER = "# What users may rely on. To record additions, run: python -m tests.public_names\n"
#: Private names, and special methods that no program depends on or that vary with Python.
UNPROMISED = re.compile(
    r"_[^_].*|__(init|new|dir|repr|reduce|replace|get|getnewargs|annotate.*|.et(state|attr)|"
    r"delattr|.*_subclass|post_init)__"
)


def describe():
    """Each line of a snapshot, and whether it only repeats an earlier one under another name."""
    lines, seen = {}, set()
    for name, value in _exports("wt", wt):
        lines[name + _signature(value)] = False
        if inspect.isclass(value) and _is_ours(value):
            lines |= {f"{name} is a {base}": False for base in _public_bases(value)}
        for prefix, kind in _kinds(name, value):
            for member, line, owner in _members(kind):
                lines[f"{prefix}.{line}"] = (owner, member) in seen
                seen.add((owner, member))
    dunders = ["wt.__array_api_version__", "wt.__array_namespace_info__", "wt.__version__"]
    others = [name for name in dunders if hasattr(wt, name[3:])]
    others += [*_flags("webtensor", commands._parser()), *_variables()]
    return lines | dict.fromkeys(others, False)


def text_of(lines):
    return HEADER + "".join(f"{line}\n" for line, repeats in lines.items() if not repeats)


def broken(snapshot, lines):
    """What the lines of today no longer promise, of those in the snapshot's text."""
    today = dict(map(_split, lines))
    faults = []
    for name, old in map(_split, re.findall(r"^[^#\n].*", snapshot, re.MULTILINE)):
        if name not in today:
            faults.append(f"{name} is gone")
        elif old and not (today[name] and _accepts(today[name], old)):
            faults.append(f"{name}{old} is now {name}{today[name]}")
    return faults


def _split(line):
    """`wt.info().name(x)` has the name `wt.info().name`."""
    return re.fullmatch(r"((?:[^(]|\(\)\.)*)(.*)", line).groups()


def _accepts(new, old):
    """Whether every call that fitted the old signature means the same under the new."""
    new, old = _parameters(new), _parameters(old)
    matched = set()
    for place, was in enumerate(old):
        by_place = was.kind < was.VAR_POSITIONAL
        if by_place:
            now = new[place] if place < len(new) else None
        elif was.kind == was.KEYWORD_ONLY:
            now = next((each for each in new if each.name == was.name), None)
        else:
            now = next((each for each in new if each.kind == was.kind), None)
            if was.kind == was.VAR_POSITIONAL and now and new.index(now) != place:
                return False
        if now is None or now.kind not in (was.kind, now.POSITIONAL_OR_KEYWORD):
            return False
        renamed = was.kind == was.POSITIONAL_OR_KEYWORD and now.name != was.name
        if renamed or was.default not in (was.empty, now.default):
            return False
        matched.add(now.name)
    added = [each for each in new if each.name not in matched]
    variadic = (inspect.Parameter.VAR_POSITIONAL, inspect.Parameter.VAR_KEYWORD)
    return all(each.default is not each.empty or each.kind in variadic for each in added)


def _parameters(signature):
    """With each default as its text."""
    function = ast.parse(f"lambda {signature[1:-1]}: None", mode="eval")
    for defaults in (function.body.args.defaults, function.body.args.kw_defaults):
        defaults[:] = [each and ast.Constant(ast.unparse(each)) for each in defaults]
    code = compile(ast.fix_missing_locations(function), signature, "eval")
    return list(inspect.signature(eval(code)).parameters.values())


def _exports(prefix, module):
    """Subpackages come last, and in each the classes first, bases before what inherits."""
    values = {name: getattr(module, name) for name in sorted(module.__all__)}

    def rank(name):
        if inspect.isclass(values[name]):
            return 0, len(values[name].__mro__)
        return 2 if isinstance(values[name], ModuleType) else 1, name == "llm"

    for name in sorted(values, key=rank):
        yield f"{prefix}.{name}", values[name]
        value = values[name]
        if isinstance(value, ModuleType) and _is_ours(value) and "__all__" in vars(value):
            yield from _exports(f"{prefix}.{name}", value)


def _is_ours(value):
    home = value.__name__ if isinstance(value, ModuleType) else getattr(value, "__module__", "")
    return str(home).startswith("webtensor")


def _kinds(name, value):
    """The class whose members a name leads to: itself, that of its result, or its own."""
    if inspect.isclass(value):
        found = [(name, value)]
    elif inspect.isroutine(value):
        function = inspect.unwrap(value)
        result = getattr(function, "__annotations__", {}).get("return")
        if isinstance(result, str):
            result = function.__globals__.get(result)
        # A context manager's is the type that it yields.
        if function is not value and inspect.isgeneratorfunction(function):
            result = next(iter(get_args(result)), None)
        found = [(f"{name}()", result)]
        fields = inspect.get_annotations(result) if dataclasses.is_dataclass(result) else {}
        for field, hint in fields.items():
            found += [(f"{name}().{field}[0]", item) for item in get_args(hint)]
    else:
        found = [(name, type(value))]
    return [(name, kind) for name, kind in found if inspect.isclass(kind) and _is_ours(kind)]


def _public_bases(kind):
    public = {wt.nn.Module: "wt.nn.Module", wt.DeviceError: "wt.DeviceError"}
    builtin = {base: base.__name__ for base in kind.__mro__ if base.__module__ == "builtins"}
    bases = [base for base in kind.__mro__[1:-1] if base in public | builtin]
    return [(public | builtin)[base] for base in bases if base not in (Exception, BaseException)]


def _members(kind):
    """For each method, property and attribute: its name, its line and the class that has it."""
    found = {}
    for owner in filter(_is_ours, reversed(kind.__mro__)):
        start = getattr(vars(owner).get("__init__"), "__code__", None)
        fields = [
            step.argval
            for before, step in pairwise(dis.get_instructions(start) if start else ())
            if step.opname == "STORE_ATTR" and "self" in str(before.argval)
        ]
        fields += inspect.get_annotations(owner)
        found |= {name: (name, owner) for name in fields if name[0] != "_"}
        for name, member in vars(owner).items():
            is_method = inspect.isfunction(getattr(member, "__func__", member))
            is_absent = type(member).__name__ == "_Absent"
            is_data = name[0] == "_" and not (is_method or isinstance(member, property))
            if UNPROMISED.fullmatch(name) or is_absent or is_data:
                continue
            bound = member.__get__(object(), kind) if is_method else None
            found[name] = name + _signature(bound), owner
    return [(name, *found[name]) for name in sorted(found)]


def _signature(value):
    if not (callable(value) and _is_ours(value)) or value is wt.Array:
        return ""
    if inspect.isclass(value) and issubclass(value, BaseException):
        return ""
    parameters = [
        each.replace(annotation=each.empty, default=_default(each.default))
        for each in inspect.signature(value).parameters.values()
        if not each.name.startswith("_")
    ]
    return str(inspect.Signature(parameters))


class _Text(str):
    __repr__ = str.__str__


def _default(value):
    """As it is written, and the same under any Python and NumPy."""
    if value is None or type(value) in (bool, int, float, str, tuple):
        return value
    if isinstance(value, np.dtype | type):
        name = value.name if isinstance(value, np.dtype) else value.__name__
        return value if value is inspect.Parameter.empty else _Text(name)
    return _Text("...")


def _flags(command, parser):
    for action in parser._actions:
        if isinstance(action, argparse._SubParsersAction):
            for name, inner in action.choices.items():
                yield f"{command} {name}"
                yield from _flags(f"{command} {name}", inner)
        elif not isinstance(action, argparse._HelpAction):
            value = "" if action.nargs == 0 else " VALUE"
            flags = [flag + value for flag in action.option_strings] or [action.dest.upper()]
            yield from (f"{command} {flag}" for flag in flags)


def _variables():
    sources = (path.read_text("utf-8") for path in Path(wt.__file__).parent.rglob("*.py"))
    return sorted(
        {f"${name}" for text in sources for name in re.findall(r'"(WEBTENSOR_\w+)"', text)}
    )


if __name__ == "__main__":
    lines = describe()
    if faults := broken(SNAPSHOT.read_text("utf-8"), lines):
        print("\n".join(faults))
        sys.exit(f"These break users' programs. If meant, delete them from {SNAPSHOT.name}.")
    SNAPSHOT.write_text(text_of(lines), "utf-8", newline="\n")
