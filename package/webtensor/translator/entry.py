"""The entry point, which owns the module's variables, and the whole translated source."""

from functools import cache
from math import prod
from typing import Literal, NamedTuple

from webtensor import resources
from webtensor.translator import predeclared, syntax
from webtensor.translator.datatypes import U32, VOID, Array, Pointer, Vector, layout_of, round_up
from webtensor.translator.dialects import DIALECTS
from webtensor.translator.errors import Refusal, located
from webtensor.translator.intrinsics import INTRINSICS
from webtensor.translator.module import Declaration, Module
from webtensor.translator.printer import Printer, braced, element
from webtensor.translator.scopes import Function, Resource

#: Characters. Our largest kernels have about 30,000.
_LONGEST_SOURCE = 1 << 20

#: The most invocations that CUDA and Metal give a workgroup.
_LARGEST_WORKGROUP = 1024


class Translation(NamedTuple):
    #: Self-contained, with a kernel named `entry_point`.
    source: str
    workgroup: tuple[int, int, int]
    #: The highest binding. Binding 0 is the parameters, and the others are storage.
    buffers: int
    parameter_bytes: int
    #: Counted as WebGPU counts it, with each variable rounded up to 16 bytes.
    workgroup_bytes: int


def translate(wgsl: str, dialect: Literal["cuda", "metal"], guarded: bool = False) -> Translation:
    """A module with one compute entry point, as CUDA C++ or Metal. Raises TranslationError.

    The kernel takes a pointer for each binding, in order. A `guarded` kernel keeps every index in
    range and zeroes its workgroup memory. It also takes the storage buffers' lengths in bytes: as
    an argument each in CUDA, and as one more buffer in Metal.
    """
    with located(wgsl):
        if len(wgsl) > _LONGEST_SOURCE:
            raise Refusal(
                f"the source has {len(wgsl):,} characters, and the limit is {_LONGEST_SOURCE:,}"
            )
    printer = Printer(DIALECTS[dialect], guarded)
    module = Module(wgsl, printer)
    entries = [(name, each) for name, each in module.named.items() if "compute" in each.attributes]
    with located(wgsl, entries[-1][1].start if entries else len(wgsl)):
        if len(entries) != 1:
            raise Refusal(f"there must be one @compute function, not {len(entries)}")
        name, declaration = entries[0]
        main = module.find(name)
        assert isinstance(main, Function)
        workgroup = _workgroup_size(module, declaration)
        entry = _entry_point(module, main, declaration, workgroup)

    headers = [printer.dialect.prelude, "common.h"]
    headers += [INTRINSICS[dialect].header] * module.uses_intrinsics
    functions = [each.definition for each in module.reached_from(main)]
    parts = [*map(_header, headers), *printer.definitions, *functions, entry]
    shared = [each for each in main.resources if each.type.space == "workgroup"]
    return Translation(
        "\n\n".join(parts) + "\n",
        workgroup,
        max(module.bindings, default=0),
        _size(module.bindings[0]) if 0 in module.bindings else 0,
        sum(round_up(_size(each), 16) for each in shared),
    )


@cache
def _header(name: str) -> str:
    return (resources.folder("native") / name).read_text(encoding="utf-8").strip()


def _size(resource: Resource) -> int:
    return layout_of(resource.type.store).size


def _workgroup_size(module: Module, declaration: Declaration) -> tuple[int, int, int]:
    nodes, number = (
        declaration.attributes.get("workgroup_size", []),
        module.expressions().whole_number,
    )
    sizes = [number(node, "a workgroup's size", 1) for node in nodes]
    if not 1 <= len(sizes) <= 3 or prod(sizes) > _LARGEST_WORKGROUP:
        raise Refusal(
            f"@workgroup_size needs up to three numbers, of at most {_LARGEST_WORKGROUP} together"
        )
    x, y, z = [*sizes, 1, 1][:3]
    return x, y, z


def _entry_point(
    module: Module, main: Function, declaration: Declaration, size: tuple[int, int, int]
) -> str:
    printer, node = module.printer, declaration.node
    assert isinstance(node, syntax.Function)
    if main.result is not VOID:
        raise Refusal("the @compute function cannot return a value")
    inputs, arguments = _builtin_inputs(printer, size), []
    for parameter, type in zip(node.parameters, main.parameters, strict=True):
        name = "".join(map(predeclared.word, parameter.attributes.get("builtin", [])))
        if name not in inputs:
            raise Refusal(
                f"`{parameter.name}` needs a @builtin among {', '.join(inputs)}", parameter.at
            )
        if type != (wanted := U32 if name.endswith("index") else Vector(U32, 3)):
            raise Refusal(f"{name} is {wanted}, not {type}", parameter.at)
        arguments.append(inputs[name])

    lines, zeroing = [], []
    for resource in main.resources:
        name, store = resource.name, resource.type.store
        if resource.type.space == "workgroup":
            lines.append(f"{printer.dialect.workgroup} {printer.type(store)} {name};")
            zeroing.append(
                _zeroing(printer, resource, inputs["local_invocation_index"], prod(size))
            )
        elif resource.type.space == "private":
            value = printer.code(resource.initial) if resource.initial else printer.zero(store)
            lines.append(f"{printer.type(store)} {name} = {value};")
        arguments.append(f"&{name}" if resource.binding is None else name)
        if resource.extent:
            arguments.append(printer.dialect.length.format(binding=resource.binding))
    if printer.guarded and zeroing:
        lines += [*zeroing, printer.dialect.barriers["workgroup"]]
    lines.append(f"{main.name}({', '.join(arguments)});")
    parameters = ",\n    ".join(_parameters(module))
    bounds = ", ".join(map(str, [prod(size), *_resident_workgroups(module)]))
    head = printer.dialect.entry.format(threads=prod(size), bounds=bounds)
    return braced(f"{head}(\n    {parameters})", lines)


def _resident_workgroups(module: Module) -> list[int]:
    """Our kernels may say how many workgroups should fit a multiprocessor, which caps registers."""
    name = "RESIDENT_WORKGROUPS"
    if module.printer.guarded or name not in module.named:
        return []
    return [module.expressions().whole_number(syntax.Name(0, name, []), name, 1)]


def _parameters(module: Module) -> list[str]:
    printer, dialect, end = (
        module.printer,
        module.printer.dialect,
        max(module.bindings, default=0) + 1,
    )
    parameters = []
    for binding in range(end):
        absent = Resource(
            f"unused{binding}", Pointer("storage" if binding else "uniform", U32, False)
        )
        resource = module.bindings.get(binding, absent)
        type = printer.type(resource.type) + ("" if resource.type.writable else dialect.unaliased)
        parameters.append(dialect.binding.format(type=type, name=resource.name, binding=binding))
    if printer.guarded:
        lengths = (dialect.lengths.format(binding=i, buffers_end=end) for i in range(1, end))
        parameters += dict.fromkeys(lengths)  # Metal's are all the same one.
    return [*parameters, *dialect.position_parameters]


def _builtin_inputs(printer: Printer, size: tuple[int, int, int]) -> dict[str, str]:
    dialect = printer.dialect
    local = [
        f"{dialect.local}.{axis}" if n > 1 else "0u" for axis, n in zip("xyz", size, strict=True)
    ]
    group = [f"{dialect.group}.{axis}" for axis in "xyz"]
    vectors = {
        "local_invocation_id": local,
        "workgroup_id": group,
        "num_workgroups": [f"{dialect.groups}.{axis}" for axis in "xyz"],
        "global_invocation_id": [
            f"{g} * {n}u + {i}" for g, n, i in zip(group, size, local, strict=True)
        ],
    }
    inputs = {name: f"vec3u{{{{{', '.join(lanes)}}}}}" for name, lanes in vectors.items()}
    rows = f" + {size[0]}u * ({local[1]} + {size[1]}u * {local[2]})" if size[1:] != (1, 1) else ""
    return inputs | {"local_invocation_index": local[0] + rows}


def _zeroing(printer: Printer, resource: Resource, local: str, threads: int) -> str:
    """The invocations take turns at the elements of an array."""
    type, target, count = resource.type.store, resource.name, 1
    if isinstance(type, Array):
        target, count, type = element(type, target, "i"), type.count, type.element
    return f"for (uint i = {local}; i < {count}u; i += {threads}u) {target} = {printer.zero(type)};"
