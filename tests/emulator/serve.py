"""Runs launches on tinygrad's emulator: one JSON request on each line of input, one reply on each of output.

The code object goes through tinygrad's ELF loader, and the user SGPRs are set as its descriptor asks.
"""

import ctypes
import json
import struct
import sys
from typing import Any

from test.mockgpu.amd import emu
from tinygrad.runtime.support.elf import elf_loader

ARCHITECTURES = {"gfx1100": "rdna3", "gfx1201": "rdna4", "gfx950": "cdna"}

# The emulator reads whole dwords, and checks no bounds.
MARGIN = 4096
ALIGNMENT = 256
LDS_GRANULE = 512
RSRC2_LDS_SHIFT = 15
DISPATCH_POINTER, QUEUE_POINTER, KERNARG_POINTER, DISPATCH_ID = 1, 2, 3, 4


class Memory:
    """Host memory, whose addresses the emulator uses as they are."""

    def __init__(self, contents: bytes) -> None:
        self.size = len(contents)
        self.storage = ctypes.create_string_buffer(self.size + 2 * MARGIN)
        self.address = (ctypes.addressof(self.storage) + MARGIN) // ALIGNMENT * ALIGNMENT
        ctypes.memmove(self.address, contents, self.size)

    def read(self) -> bytes:
        return ctypes.string_at(self.address, self.size)


def run_group(group: list[int], *arguments: Any) -> None:
    """Runs one work-group. The emulator counts groups from zero, so the ids are replaced as waves start."""
    start_wave = emu._init_wave
    emu._init_wave = lambda *given: start_wave(*given[:10], *group, *given[13:])
    try:
        emu.run_asm(*arguments)
    finally:
        emu._init_wave = start_wave


def launch(request: dict[str, Any]) -> list[str]:
    image, sections, relocations = elf_loader(bytes.fromhex(request["code_object"]))
    if relocations:
        raise ValueError("the loader found relocations")
    code = Memory(bytes(image))
    descriptor = request["descriptor"]
    if descriptor is None:
        descriptor = next(section.header.sh_addr for section in sections if section.name == ".rodata")
    lds, scratch, entry, rsrc2, properties = struct.unpack_from("<II8xq28xIH", image, descriptor)
    rsrc2 |= -(-(lds + request["extra_lds"]) // LDS_GRANULE) << RSRC2_LDS_SHIFT

    buffers = [Memory(bytes.fromhex(contents)) for _, contents in request["buffers"]]
    packed = bytearray.fromhex(request["kernargs"])
    for (offset, _), buffer in zip(request["buffers"], buffers, strict=True):
        struct.pack_into("<Q", packed, offset, buffer.address)
    kernargs = Memory(bytes(packed))
    packet = Memory(
        struct.pack("<2xH3H2x3I40x", request["dimensions"], *request["group_size"], *request["grid"])
    )

    user_sgprs: list[int] = []
    pointers = {
        DISPATCH_POINTER: packet.address,
        QUEUE_POINTER: 0,
        KERNARG_POINTER: kernargs.address,
        DISPATCH_ID: 0,
    }
    for bit, pointer in pointers.items():
        if properties >> bit & 1:
            user_sgprs += [pointer & 0xFFFFFFFF, pointer >> 32]
    start = code.address + descriptor + entry
    architecture = ARCHITECTURES[request["processor"]]
    for group in request["groups"]:
        shape = (1, 1, 1, *request["group_size"])
        run_group(group, start, code.size, *shape, kernargs.address, rsrc2, scratch, architecture, user_sgprs)
    return [buffer.read().hex() for buffer in buffers]


def main() -> None:
    for line in sys.stdin:
        reply: dict[str, Any]
        try:
            reply = {"buffers": launch(json.loads(line))}
        except Exception as error:  # noqa: BLE001 - whatever the emulator raises is its verdict on the launch.
            reply = {"error": f"{type(error).__name__}: {error}"[:400]}
        print(json.dumps(reply), flush=True)


if __name__ == "__main__":
    main()
