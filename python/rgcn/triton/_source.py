"""Places in the user's Python."""

import linecache
import os

from triton.runtime.jit import _triton_jit_function_registry


def quote(origin: str | None) -> str:
    """The line that "file:line:column" names, indented on a line of its own. Empty if it is not known."""
    name, _, line = (origin or "").rpartition(":")[0].rpartition(":")
    # A report has the file's name without its folder.
    files = {function.fn.__code__.co_filename for function in list(_triton_jit_function_registry.values())}
    paths = [path for path in files if os.path.basename(path) == name]
    text = linecache.getline(paths[0], int(line)).strip() if len(paths) == 1 and line.isdigit() else ""
    return f"\n    {text}" if text else ""
