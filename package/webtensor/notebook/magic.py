"""The cell `%%wgsl name(inputs, param: dtype) -> outputs, option=value` defines a `kernel`."""

import ast
import re
from functools import partial
from typing import Any

from webtensor.api.kernels import kernel

_HEADING = re.compile(r"\s*(\w+)\s*\((.*?)\)\s*->(.+)")
_USAGE = (
    "%%wgsl: the first line names the kernel, its inputs and params, and its outputs, and may end "
    "with options of wt.kernel:\n    %%wgsl scaled(x, factor: float) -> y, workgroup_size=128"
)


def load_ipython_extension(shell: Any) -> None:
    """IPython calls this at the first such cell."""
    from IPython.core.magic import no_var_expand

    def wgsl(line: str, cell: str) -> kernel:
        """%%wgsl name(input, param: float) -> output, option=value

        Defines `name` as a wt.kernel of the WGSL in the cell. The options are wt.kernel's.
        """
        return define(line, cell, shell.user_ns)

    shell.register_magic_function(no_var_expand(wgsl), "cell")


def define(heading: str, body: str, variables: dict[str, Any]) -> kernel:
    """Makes the kernel and names it among the notebook's variables, which its options may use."""
    name, arguments, results = _parsed(heading)
    file = f"%%wgsl {name}"

    def value(expression: ast.expr) -> Any:
        return eval(compile(ast.Expression(expression), file, "eval"), variables)

    inputs = [each.arg for each in arguments if each.annotation is None]
    params = {each.arg: value(each.annotation) for each in arguments if each.annotation}
    if [each.arg for each in arguments] != [*inputs, *params]:
        raise ValueError("%%wgsl: the inputs come first, and then the params, which have dtypes")
    outputs = [ast.unparse(each) for each in results.args]
    options = {str(each.arg): value(each.value) for each in results.keywords}
    options.setdefault("name", name)
    # The empty line stands for the heading, so the compiler's line numbers are the cell's.
    make = partial(kernel, "\n" + body, inputs, outputs, params=params, **options)
    # A kernel's errors name the file that made it.
    made: kernel = eval(compile("make()", file, "eval"), {"make": make})
    variables[name] = made
    return made


def _parsed(heading: str) -> tuple[str, list[ast.arg], ast.Call]:
    if not (parts := _HEADING.fullmatch(heading)):
        raise ValueError(_USAGE)
    name, arguments, results = parts.groups()
    try:
        tree: Any = ast.parse(f"def {name}({arguments}): results({results}\n)")
    except SyntaxError:
        raise ValueError(_USAGE) from None
    signature, call = tree.body[0].args, tree.body[0].body[0].value
    extras = signature.defaults or signature.kwonlyargs or signature.posonlyargs
    if extras or signature.vararg or signature.kwarg or not isinstance(call, ast.Call):
        raise ValueError(_USAGE)
    return name, signature.args, call
