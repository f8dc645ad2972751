"""Runs launches through HIP's module interface: a JSON request on each line of input, a reply on each of output.

A launch takes two requests. The first copies its arguments to the GPU, and the second brings the code.
"""

import ctypes
import faulthandler
import json
import os
import sys
import tempfile
from ctypes import byref, c_size_t, c_void_p
from typing import Any

# A request that never ends takes the process with it after this long.
PATIENCE_SECONDS = 30

# By default HIP spins while it waits, which takes a core from the emulator.
SCHEDULE_BLOCKING_SYNC = 4

HIP = ctypes.CDLL("libamdhip64.so")


class HipError(Exception):
    pass


def call(name: str, *arguments: Any) -> None:
    if status := getattr(HIP, name)(*arguments):
        raise HipError(f"{name} failed with HIP error {status}")


class Buffer:
    def __init__(self, contents: bytes) -> None:
        self.address, self.size = c_void_p(), len(contents)
        call("hipMalloc", byref(self.address), c_size_t(self.size))
        call("hipMemcpyHtoD", self.address, contents, c_size_t(self.size))

    def read(self) -> str:
        contents = ctypes.create_string_buffer(self.size)
        call("hipMemcpyDtoH", contents, self.address, c_size_t(self.size))
        return contents.raw.hex()


class Host:
    def __init__(self) -> None:
        self.buffers: list[Buffer] = []
        self.values: list[bytes] = []

    def upload(self, arguments: list[dict[str, str]]) -> dict[str, Any]:
        self.buffers, self.values = [], []
        for argument in arguments:
            if "buffer" in argument:
                self.buffers.append(Buffer(bytes.fromhex(argument["buffer"])))
                self.values.append(bytes(self.buffers[-1].address))
            else:
                self.values.append(bytes.fromhex(argument["value"]))
        return {}

    def launch(self, request: dict[str, Any]) -> dict[str, Any]:
        image, module, function = bytes.fromhex(request["code_object"]), c_void_p(), c_void_p()
        call("hipModuleLoadData", byref(module), image)
        call("hipModuleGetFunction", byref(function), module, request["kernel"].encode())
        pointers = (ctypes.c_char_p * len(self.values))(*self.values)
        # This entry point takes the grid in work-items, so the last work-groups may be partial.
        shape = (*request["grid"], *request["group_size"], c_size_t(request["dynamic_lds"]))
        call("hipExtModuleLaunchKernel", function, *shape, None, pointers, None, None, None, 0)
        call("hipDeviceSynchronize")
        launched = [buffer.read() for buffer in self.buffers]
        call("hipModuleUnload", module)
        unloaded = [buffer.read() for buffer in self.buffers]
        for buffer in self.buffers:
            call("hipFree", buffer.address)
        return {"launched": launched, "unloaded": unloaded}

    def answer(self, request: dict[str, Any]) -> dict[str, Any]:
        return self.upload(request["arguments"]) if "arguments" in request else self.launch(request)


def main() -> None:
    call("hipSetDeviceFlags", SCHEDULE_BLOCKING_SYNC)
    host = Host()
    # The runtime prints for the kernels, so the replies need a descriptor of their own.
    with os.fdopen(os.dup(1), "w") as replies:
        for line in sys.stdin:
            with tempfile.TemporaryFile() as printed:
                os.dup2(printed.fileno(), 1)
                faulthandler.dump_traceback_later(PATIENCE_SECONDS, exit=True)
                try:
                    reply = host.answer(json.loads(line))
                    ctypes.CDLL(None).fflush(None)
                    printed.seek(0)
                    reply["printed"] = printed.read().decode(errors="replace")
                except HipError as error:
                    reply = {"error": str(error)}
                faulthandler.cancel_dump_traceback_later()
            print(json.dumps(reply), file=replies, flush=True)


if __name__ == "__main__":
    main()
