"""The device that every engine must use, and the facts that a reader of the table needs."""

from __future__ import annotations

import os
import platform
import re
from dataclasses import dataclass
from importlib import metadata
from pathlib import Path

from dev.paths import ROOT

from .options import Options
from .programs import BenchError, run_program

_TYPES_BEST_FIRST = ("DISCRETE_GPU", "INTEGRATED_GPU", "VIRTUAL_GPU", "CPU", "OTHER")
_DISTRIBUTIONS = {
    "ncnn": "ncnn",
    "ort-webgpu": "onnxruntime-webgpu",
    "iree": "iree-base-compiler",
    "litert": "ai-edge-litert",
    "ort-cpu": "onnxruntime-webgpu",
}


@dataclass(frozen=True)
class Device:
    name: str
    driver: str
    kind: str
    vendor_id: str
    device_id: str


def best_device(vulkaninfo_summary: str) -> Device:
    devices = []
    for section in re.split(r"^GPU\d+:$", vulkaninfo_summary, flags=re.MULTILINE)[1:]:
        facts = dict(re.findall(r"^\s*(\w+)\s*= (.*)$", section, flags=re.MULTILINE))
        devices.append(
            Device(
                name=facts["deviceName"],
                driver=facts.get("driverInfo") or facts["driverVersion"],
                kind=facts["deviceType"].removeprefix("PHYSICAL_DEVICE_TYPE_"),
                vendor_id=facts["vendorID"],
                device_id=facts["deviceID"],
            )
        )
    if not devices:
        raise BenchError("no Vulkan device was found")
    return min(devices, key=lambda device: _TYPES_BEST_FIRST.index(device.kind))


def select_device() -> Device:
    """Hides every other device from child processes, as each engine has its own way to choose."""
    try:
        device = best_device(run_program(["vulkaninfo", "--summary"]).output)
    except BenchError as error:
        raise BenchError(f"no Vulkan device was found\n{error}") from None
    os.environ["VK_LOADER_VENDOR_ID_FILTER"] = device.vendor_id
    os.environ["VK_LOADER_DEVICE_ID_FILTER"] = device.device_id
    return device


def describe_hardware(device: Device) -> list[str]:
    cpu = re.search(r"^model name\s*: (.*)$", Path("/proc/cpuinfo").read_text(), re.MULTILINE)
    return [
        f"Device: {device.name}, {device.driver}",
        f"CPU: {cpu[1] if cpu else platform.machine()}, {len(os.sched_getaffinity(0))} cores",
    ]


def describe(device: Device, options: Options) -> list[str]:
    peers = dict.fromkeys(_DISTRIBUTIONS[name] for name in options.engines if name != "modelc")
    versions = [f"{name} {metadata.version(name)}" for name in peers]
    if "modelc" in options.engines:
        versions.insert(0, f"modelc {revision()} with target {options.target}")
    return [*describe_hardware(device), f"Versions: {', '.join(versions)}"]


def revision() -> str:
    try:
        return run_program(["git", "describe", "--always", "--dirty"], cwd=ROOT).output.strip()
    except BenchError:
        return "(not a git checkout)"
