"""Images and samplers as the simulator's arguments."""

from dataclasses import KW_ONLY, dataclass
from typing import Any, Literal

from . import _native

# By the codes of the module `struct`.
_CHANNELS = {"b": "i8", "h": "i16", "i": "i32", "B": "u8", "H": "u16", "I": "u32", "e": "f16", "f": "f32"}


@dataclass(frozen=True, kw_only=True)
class Sampler:
    """How an image is read between its texels and beyond its edges."""

    normalized: bool = False
    addressing: Literal["clamp_to_edge", "clamp", "repeat", "mirrored_repeat", "none"] = "clamp_to_edge"
    linear: bool = False

    def _fields(self) -> tuple[bool, str, bool]:
        return self.normalized, self.addressing, self.linear


@dataclass(frozen=True, eq=False)
class Image:
    """An array as an image. Its last axis is the channels, which a single one may leave out.

    The order and the type of the channels follow the array unless they are named. The `sampler` is for a shader
    that takes the two combined.
    """

    array: Any
    _: KW_ONLY
    kind: Literal["1d", "2d", "3d", "1d_array", "2d_array", "1d_buffer"] = "2d"
    order: str | None = None
    channels: str | None = None
    sampler: Sampler | None = None


class PlacedImage:
    """An image's copy on a device, for one launch."""

    def __init__(self, image: Image, simulator: _native.Simulator, memory: _native.Memory) -> None:
        view = self._view = memoryview(image.array)
        if not view.c_contiguous:
            raise ValueError("an array must be contiguous, in row-major order")
        channels = image.channels or _CHANNELS.get(view.format.lstrip("<=@"))
        if channels is None:
            raise ValueError(f"an image cannot hold numbers of the format `{view.format}`")
        self._before = view.tobytes()
        names, sampler = (image.kind, image.order, channels), (image.sampler or Sampler())._fields()
        self.native = _native.Image(simulator, memory, self._before, list(view.shape or ()), names, sampler)

    def changes(self) -> list[tuple[memoryview, bytes, bytes]]:
        """As `Copy.changes`."""
        after = self.native.read()
        return [] if after == self._before else [(self._view.cast("B"), self._before, after)]
