"""Prints the median microseconds of one call of the Python package, which the argument describes in JSON."""

import json
import statistics
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import rgcn


def call_of(job: dict[str, Any]) -> Callable[[], object]:
    data = Path(job["input"]).read_bytes()
    settings = {name.replace("-", "_"): json.loads(value) for name, value in job["settings"].items()}
    compiler = rgcn.Compiler(job["target"], link=job["libraries"], **settings)

    def run() -> object:
        buffers = [bytearray(4 * job["elements"]) for _ in range(2)]
        return rgcn.Simulator(data).run(*buffers, job["trips"], group_size=32)

    if job["call"] == "run":
        return run
    function = getattr(rgcn if job["call"] in ("check", "disassemble") else compiler, job["call"])
    return lambda: function(data)


def main() -> None:
    job = json.loads(sys.argv[1])
    call = call_of(job)
    times: list[float] = []
    end = time.perf_counter() + job["seconds"]
    while len(times) < job["rounds"] or time.perf_counter() < end:
        start = time.perf_counter()
        call()
        times.append(time.perf_counter() - start)
    print(statistics.median(times) * 1e6)


if __name__ == "__main__":
    main()
