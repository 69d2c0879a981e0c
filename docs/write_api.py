"""Writes api.md, beside this file, from the signatures and docstrings of `wootz.core`."""

import ast
import re
from pathlib import Path

import wootz

HEAD = """# Python API

`make docs` writes this page from the docstrings. A parameter shown as `stream` takes a stream or a
device, and defaults to the current one. Types are in the package's stubs. The C++ API has the same
names, and is described in `include/wootz/`.
"""


def call(function: ast.FunctionDef) -> str:
    parameters = function.args
    for parameter in ast.walk(parameters):
        if isinstance(parameter, ast.arg):
            parameter.annotation = None
    text = re.sub(r"^self(, )?|\bwootz\.core\.", "", ast.unparse(parameters))
    return f"{function.name}({text.replace('stream=None', 'stream')})"


def summary(node: ast.FunctionDef | ast.ClassDef | ast.Module) -> str:
    return " ".join((ast.get_docstring(node) or "").split())


def entries(body: list[ast.stmt], functions: frozenset[str] = frozenset()) -> list[str]:
    """A method that is also one of `functions` gets no text of its own."""
    lines, others = [], []
    for node in body:
        if isinstance(node, ast.FunctionDef) and not node.name.startswith("_"):
            decorators = {ast.unparse(decorator) for decorator in node.decorator_list}
            if node.name in functions and "property" not in decorators:
                others.append(node.name)
            elif not decorators - {"property", "overload"}:
                name = node.name if "property" in decorators else call(node)
                lines.append(f"- `{name}`: {summary(node)}".removesuffix(": "))
        elif isinstance(node, ast.ImportFrom) and (node.module or "").startswith("wootz.core."):
            source = (node.module or "").removeprefix("wootz.core.")
            lines += [f"- `{x.asname}`: The same as `{source}.{x.name}`." for x in node.names]
        elif isinstance(node, (ast.Assign, ast.AnnAssign)) and node.value is not None:
            name = ast.unparse(node.targets[0] if isinstance(node, ast.Assign) else node.target)
            if isinstance(node.value, ast.Name):
                lines.append(f"- `{name}`: The same as `{node.value.id}`.")
            elif not name.startswith("_") and name != "scalar":
                others.append(name)
    lead = "Also, as the functions of the same names" if functions else "Values"
    names = ", ".join(f"`{name}`" for name in sorted(set(others)))
    return sorted(lines, key=str.lower) + [f"\n{lead}: {names}."] * bool(others)


def section(name: str, module: ast.Module) -> list[str]:
    lines = [f"\n## {name}\n\n{summary(module)}\n", *entries(module.body)]
    functions = frozenset(node.name for node in module.body if isinstance(node, ast.FunctionDef))
    for node in module.body:
        if isinstance(node, ast.ClassDef) and summary(node):
            lines.append(f"\n### {name}.{node.name}\n\n{summary(node)}\n")
            lines += entries(node.body, functions if node.name == "array" else frozenset())
    return lines


def main() -> None:
    lines = [HEAD]
    for stub in sorted((Path(wootz.__file__).parent / "core").glob("*.pyi")):
        name = f"wootz.core.{stub.stem}".removesuffix(".__init__")
        lines += section(name, ast.parse(stub.read_text()))
    text = re.sub(r"\n{3,}", "\n\n", "\n".join(lines).rstrip())
    Path(__file__).with_name("api.md").write_text(text + "\n")


if __name__ == "__main__":
    main()
