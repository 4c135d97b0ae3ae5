"""The one entry point of the benchmarks: python -m benchmarks NAME [ARGUMENT...]."""

import ast
import runpy
import sys
from pathlib import Path

_SCRIPT_GUARD = 'if __name__ == "__main__":'


def summaries() -> dict[str, str]:
    """The first line of each benchmark's docstring. A benchmark is a module here that can run as a script."""
    sources = {path.stem: path.read_text() for path in sorted(Path(__file__).parent.glob("[a-z]*.py"))}
    return {
        name: (ast.get_docstring(ast.parse(source)) or "").partition("\n")[0]
        for name, source in sources.items()
        if _SCRIPT_GUARD in source
    }


def main() -> None:
    known = summaries()
    name = sys.argv[1] if len(sys.argv) > 1 else "--help"
    if name in ("-h", "--help"):
        print("Usage: python -m benchmarks NAME [ARGUMENT...]")
        print("Each benchmark rewrites its tables in docs/evaluation/tables/.\n")
        print(*(f"{name:26}{summary}" for name, summary in known.items()), sep="\n")
    elif name in known:
        del sys.argv[0]
        runpy.run_module(f"benchmarks.{name}", run_name="__main__", alter_sys=True)
    else:
        sys.exit(f"error: no benchmark is named {name}. Choose from {', '.join(known)}.")


if __name__ == "__main__":
    main()
