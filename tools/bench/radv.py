"""Builds compute pipelines with RADV, which needs no GPU for that, and reads what it made of them.

The driver reads RADV_FORCE_FAMILY when an instance is created, and then offers that chip alone.
"""

from __future__ import annotations

import ctypes
import os
from ctypes import byref, c_char, c_char_p, c_float, c_size_t, c_uint32, c_uint64, c_void_p
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from .programs import BenchError

_DRIVER_FOLDERS = ("/usr/share/vulkan/icd.d", "/usr/local/share/vulkan/icd.d")
_EXTENSIONS = (
    b"VK_KHR_pipeline_executable_properties",
    b"VK_KHR_shader_float_controls",
    b"VK_KHR_shader_float16_int8",
    b"VK_KHR_shader_integer_dot_product",
)
_VULKAN_1_1 = 1 << 22 | 1 << 12
_COMPUTE_STAGE = 0x20
_UNIFORM_BUFFER, _STORAGE_BUFFER = 6, 7
_STORAGE_BINDINGS = 16
_CAPTURE_STATISTICS_AND_CODE = 0x40 | 0x80
_EXECUTABLE_TYPES = 1000269000

_Text = c_char * 256


def _struct(*types: Any) -> Any:
    """Fields are known by their place: `f0`, `f1` and so on."""
    fields = [(f"f{index}", each) for index, each in enumerate(types)]
    return type("Struct", (ctypes.Structure,), {"_fields_": fields})


def _info(kind: int, *values: Any, chained: Any = None) -> Any:
    """A Vulkan structure of this sType. A Python int is a uint32_t."""
    fields = [c_uint32(kind), _pointer(chained)]
    fields += [c_uint32(value) if isinstance(value, int) else value for value in values]
    info = _struct(*map(type, fields))(*fields)
    # What the structure points to must live as long as it does.
    info.kept = (chained, values)
    return info


def _pointer(target: Any) -> Any:
    return c_void_p() if target is None else ctypes.pointer(target)


@dataclass(frozen=True)
class Built:
    #: By the driver's names, such as "VGPRs".
    statistics: dict[str, int]
    assembly: str


class Radv:
    def __init__(self, chip: str) -> None:
        drivers = [file for at in _DRIVER_FOLDERS for file in Path(at).glob("radeon_icd*.json")]
        if not drivers:
            raise BenchError("RADV is not installed; Debian's package is mesa-vulkan-drivers")
        os.environ.update(RADV_FORCE_FAMILY=chip, VK_DRIVER_FILES=":".join(map(str, drivers)))
        self._loader = ctypes.CDLL("libvulkan.so.1")
        self._loader.vkGetInstanceProcAddr.restype = c_void_p
        self._instance = c_void_p()
        application = _info(0, c_char_p(), 0, c_char_p(), 0, _VULKAN_1_1)
        wanted = _info(1, 0, _pointer(application), 0, c_void_p(), 0, c_void_p())
        self._call("vkCreateInstance", byref(wanted), None, byref(self._instance))
        physical = c_void_p()
        self._call(
            "vkEnumeratePhysicalDevices", self._instance, byref(c_uint32(1)), byref(physical)
        )
        self._device = self._create_device(physical)
        self._layout = self._create_layout()

    def build(self, spirv: bytes) -> Built:
        module = self._create("ShaderModule", _info(16, 0, c_size_t(len(spirv)), c_char_p(spirv)))
        stage = _info(18, 0, _COMPUTE_STAGE, module, c_char_p(b"main"), c_void_p())
        wanted = _info(29, _CAPTURE_STATISTICS_AND_CODE, stage, self._layout, c_uint64(), 0)
        pipeline = c_uint64()
        arguments = (c_uint64(), 1, byref(wanted), None, byref(pipeline))
        self._call("vkCreateComputePipelines", self._device, *arguments)
        executable = _info(_EXECUTABLE_TYPES + 3, pipeline, 0)
        return Built(self._read_statistics(executable), self._read_assembly(executable))

    def _call(self, name: str, *arguments: Any) -> None:
        address = self._loader.vkGetInstanceProcAddr(self._instance, name.encode())
        function = ctypes.CFUNCTYPE(ctypes.c_int32)(address)
        if (status := function(*arguments)) < 0:
            raise BenchError(f"RADV: {name} failed with status {status}")

    def _create(self, kind: str, info: Any) -> c_uint64:
        handle = c_uint64()
        self._call(f"vkCreate{kind}", self._device, byref(info), None, byref(handle))
        return handle

    def _create_device(self, physical: c_void_p) -> c_void_p:
        queue = _info(2, 0, 0, 1, _pointer(c_float(1)))
        names = _pointer((c_char_p * len(_EXTENSIONS))(*_EXTENSIONS))
        fields = (0, 1, _pointer(queue), 0, c_void_p(), len(_EXTENSIONS), names, c_void_p())
        wanted = _info(3, *fields, chained=_info(_EXECUTABLE_TYPES, 1))
        device = c_void_p()
        self._call("vkCreateDevice", physical, byref(wanted), None, byref(device))
        return device

    def _create_layout(self) -> c_uint64:
        """One layout that serves every kernel: the record, then the storage buffers."""
        binding = _struct(c_uint32, c_uint32, c_uint32, c_uint32, c_void_p)
        kinds = [_UNIFORM_BUFFER] + [_STORAGE_BUFFER] * _STORAGE_BINDINGS
        bindings = (binding * len(kinds))(
            *(binding(index, kind, 1, _COMPUTE_STAGE) for index, kind in enumerate(kinds))
        )
        one_set = self._create("DescriptorSetLayout", _info(32, 0, len(kinds), _pointer(bindings)))
        constants = (c_uint32 * 3)(_COMPUTE_STAGE, 0, 4)
        wanted = _info(30, 0, 1, _pointer(one_set), 1, _pointer(constants))
        return self._create("PipelineLayout", wanted)

    def _list(self, name: str, executable: Any, kind: int, *types: Any) -> Any:
        count = c_uint32()
        self._call(name, self._device, byref(executable), byref(count), None)
        item = _struct(c_uint32, c_void_p, _Text, _Text, *types)
        items = (item * count.value)(*(item(kind) for _ in range(count.value)))
        self._call(name, self._device, byref(executable), byref(count), items)
        return items

    def _read_statistics(self, executable: Any) -> dict[str, int]:
        name = "vkGetPipelineExecutableStatisticsKHR"
        items = self._list(name, executable, _EXECUTABLE_TYPES + 4, c_uint32, c_uint64)
        return {item.f2.decode(): item.f5 for item in items}

    def _read_assembly(self, executable: Any) -> str:
        name = "vkGetPipelineExecutableInternalRepresentationsKHR"
        items = self._list(name, executable, _EXECUTABLE_TYPES + 5, c_uint32, c_size_t, c_void_p)
        for item in items:
            if item.f2 == b"Assembly":
                text = ctypes.create_string_buffer(item.f5)
                item.f6 = ctypes.addressof(text)
                count = c_uint32(len(items))
                self._call(name, self._device, byref(executable), byref(count), items)
                return text.value.decode()
        raise BenchError("this RADV gives no assembly")
