"""Prints as JSON what libamd_comgr, whose path is the argument, reads from the code object on standard input."""

import ctypes
import json
import sys
from ctypes import byref, c_char_p, c_int, c_size_t, c_uint64, c_void_p

EXECUTABLE = 8
STRING, MAP = 1, 2
SYMBOL_NAME_LENGTH, SYMBOL_NAME, SYMBOL_SIZE = 0, 1, 3

library = ctypes.CDLL(sys.argv[1])


def call(name, *arguments):
    status = getattr(library, "amd_comgr_" + name)(*arguments)
    if status != 0:
        raise RuntimeError(f"amd_comgr_{name} returned {status}")


def get(kind, name, *arguments):
    """The value that a function leaves in its last argument."""
    result = kind()
    call(name, *arguments, byref(result))
    return result


def string(name, handle):
    size = c_size_t()
    call(name, handle, byref(size), None)
    text = ctypes.create_string_buffer(size.value)
    call(name, handle, byref(size), text)
    return text.value.decode()


def document(node):
    kind = get(c_int, "get_metadata_kind", node).value
    if kind == STRING:
        return string("get_metadata_string", node)
    if kind == MAP:
        entries = {}

        @ctypes.CFUNCTYPE(c_int, c_uint64, c_uint64, c_void_p)
        def add(key, value, _):
            entries[document(c_uint64(key))] = document(c_uint64(value))
            return 0

        call("iterate_map_metadata", node, add, None)
        return entries
    count = get(c_size_t, "get_metadata_list_size", node).value
    return [document(get(c_uint64, "index_list_metadata", node, c_size_t(i))) for i in range(count)]


def symbol_sizes(data):
    sizes = {}

    @ctypes.CFUNCTYPE(c_int, c_uint64, c_void_p)
    def add(handle, _):
        symbol = c_uint64(handle)
        name = ctypes.create_string_buffer(
            get(c_uint64, "symbol_get_info", symbol, SYMBOL_NAME_LENGTH).value + 1
        )
        call("symbol_get_info", symbol, SYMBOL_NAME, name)
        sizes[name.value.decode()] = get(c_uint64, "symbol_get_info", symbol, SYMBOL_SIZE).value
        return 0

    call("iterate_symbols", data, add, None)
    return sizes


def main():
    contents = sys.stdin.buffer.read()
    data = get(c_uint64, "create_data", EXECUTABLE)
    call("set_data", data, c_size_t(len(contents)), contents)
    count = get(c_size_t, "get_isa_count").value
    known = [get(c_char_p, "get_isa_name", c_size_t(i)).value.decode() for i in range(count)]
    try:
        isa = string("get_data_isa_name", data)
    except RuntimeError:
        isa = None
    metadata = document(get(c_uint64, "get_data_metadata", data))
    json.dump({"known": known, "isa": isa, "metadata": metadata, "symbols": symbol_sizes(data)}, sys.stdout)


main()
