"""The checks that clang does not make.

Its sanitizers pass a reference to one past the end and a misaligned copy of a struct, and know
nothing of the extent behind a pointer. So accesses are checked by lines added to the LLVM IR.
"""

import itertools
import re

_DECLARATIONS = """
declare void @emulator_check_index(i64, i64)
declare void @emulator_check_element(i64, i64, i64)
declare void @emulator_check_alignment(i64, i64)
"""
_NAME = r"%[\w.]+"
_STEP = r"\n  (?P<name>%(?:arrayidx|add\.ptr)[\w.]*) = getelementptr (?:inbounds |nuw )*"
_INDEX = rf"i(?P<bits>32|64) (?P<index>{_NAME}|-?\d+)(?=\n)"
_IN_ARRAY = re.compile(rf"{_STEP}\[(?P<length>\d+) x .*, i\d+ 0, {_INDEX}")
_FROM_POINTER = re.compile(
    rf"{_STEP}(?P<element>.+), (?P<pointer>(?P=element)\*|ptr) (?P<origin>{_NAME}), {_INDEX}"
)
#: A variable, or a pointer and the one that it was made from.
_POINTER = re.compile(
    rf"\n  ({_NAME}) = (?:alloca|(?:bitcast|getelementptr) .*?(?:\*|ptr) ({_NAME}))"
)
_WIDE_ACCESS = re.compile(rf"\n  (?:{_NAME} = load|store|call void @llvm\.mem).* align (?:8|16).*")
#: The address in a load or store, and those in a copy.
_ADDRESSES = (
    re.compile(rf", (?P<type>[^,]+\*|ptr) (?P<name>{_NAME}), align (?P<bytes>8|16)"),
    re.compile(rf"(?P<type>i8\*|ptr) align (?P<bytes>8|16) (?P<name>{_NAME})"),
)


def pointer_without_space(source):
    """The first line that declares one. Metal refuses it, where OpenCL lets it point anywhere."""
    for line in re.findall(r"(?m)^.*[\w>][*&][ )].*", re.sub(r"//.*", "", source)):
        flat = re.sub(r"(?<=\w)<(?:[^<>]|<[^<>]*>)*>", "", line)
        for type in re.findall(r"(?<![\w: ])[\w: ]*\w[*&](?=[ )])", flat):
            if not {"constant", "device", "thread", "threadgroup"} & set(re.split(r"\W", type)):
                return line.strip()
    return None


def with_access_checks(ir):
    """Unoptimised IR has one `getelementptr` for each subscript, which names what it indexes."""
    ir = "\ndefine ".join(map(_check_alignments, ir.split("\ndefine ")))
    return _FROM_POINTER.sub(_check_element, _IN_ARRAY.sub(_check_index, ir)) + _DECLARATIONS


def _check_alignments(function):
    """Most wide accesses are of the function's own variables, which the compiler has aligned."""
    own, numbers = set(), itertools.count()
    for name, origin in _POINTER.findall(function):
        if not origin or origin in own:
            own.add(name)

    def check(address):
        number = f"%address.{next(numbers)}"
        return (
            f"\n  {number} = ptrtoint {address['type']} {address['name']} to i64"
            f"\n  call void @emulator_check_alignment(i64 {number}, i64 {address['bytes']})"
        )

    def checked(access):
        addresses = [found for pattern in _ADDRESSES for found in pattern.finditer(access[0])]
        return "".join(check(each) for each in addresses if each["name"] not in own) + access[0]

    return _WIDE_ACCESS.sub(checked, function)


def _check_index(step):
    if step["index"].isdigit() and int(step["index"]) < int(step["length"]):
        return step[0]
    return _checked(step, f"index(i64 {step['name']}.index, i64 {step['length']})")


def _check_element(step):
    name, element, pointer = step["name"], step["element"], step["pointer"]
    origin = f"\n  {name}.origin = ptrtoint {pointer} {step['origin']} to i64"
    size = f"ptrtoint ({pointer} getelementptr ({element}, {pointer} null, i64 1) to i64)"
    return origin + _checked(step, f"element(i64 {name}.origin, i64 {name}.index, i64 {size})")


def _checked(step, call):
    widen = "sext" if step["bits"] == "32" else "bitcast"
    index = f"\n  {step['name']}.index = {widen} i{step['bits']} {step['index']} to i64"
    return f"{index}\n  call void @emulator_check_{call}{step[0]}"
