"""Times what tinygrad does on the host for a first training step and for a beam search, with LLVM and with rgcn.

Its NULL device compiles for gfx1100 and runs nothing. Each figure is the least CPU time of several new processes.
"""

import argparse
import os
import subprocess
import sys
import time


def train() -> None:
    from tinygrad import Context, Tensor, nn

    convolutions = [nn.Conv2d(1, 32, 5), nn.Conv2d(32, 32, 5), nn.Conv2d(32, 64, 3), nn.Conv2d(64, 64, 3)]
    norms, last = [nn.BatchNorm(32), nn.BatchNorm(64)], nn.Linear(576, 10)
    optimizer = nn.optim.Adam(nn.state.get_parameters([convolutions, norms, last]))
    with Context(TRAINING=1):
        x = Tensor.empty(512, 1, 28, 28)
        for first, second, norm in zip(convolutions[::2], convolutions[1::2], norms, strict=True):
            x = norm(second(first(x).relu()).relu()).max_pool2d()
        loss = last(x.flatten(1)).sparse_categorical_crossentropy(Tensor.empty(512, dtype="int")).backward()
        Tensor.realize(loss, *optimizer.schedule_step())


def search() -> None:
    from tinygrad import Context, Tensor

    with Context(BEAM=2):
        (Tensor.empty(1024, 1024, dtype="half") @ Tensor.empty(1024, 1024, dtype="half")).realize()


def work(job: str, compiler: str) -> None:
    from tinygrad import Device
    from tinygrad.renderer.llvmir import AMDLLVMRenderer

    from rgcn.tinygrad import RGCNRenderer

    Device["NULL"].renderers = [RGCNRenderer if compiler == "rgcn" else AMDLLVMRenderer]
    backend, compiling = Device["NULL"].compiler, 0.0
    compile = backend.compile

    def timed(source: str) -> object:
        nonlocal compiling
        start = time.process_time()
        code = compile(source)
        compiling += time.process_time() - start
        return code

    backend.compile = timed
    start = time.process_time()
    {"train": train, "search": search}[job]()
    print(time.process_time() - start, compiling)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--work", nargs=2, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.work:
        return work(*options.work)
    environment = os.environ | {"DEV": "NULL::gfx1100", "CACHELEVEL": "0", "CCACHE": "0", "PARALLEL": "0"}
    for job in ("train", "search"):
        times: dict[str, list[list[float]]] = {"llvm": [], "rgcn": []}
        for compiler in [*times] * options.rounds:
            output = subprocess.check_output(
                [sys.executable, __file__, "--work", job, compiler], env=environment
            )
            times[compiler].append([float(word) for word in output.split()])
        for compiler, rounds in times.items():
            print(f"{job}, {compiler}: {min(rounds)[0]:.2f} s, of which {min(rounds)[1]:.3f} s compiling")


if __name__ == "__main__":
    main()
