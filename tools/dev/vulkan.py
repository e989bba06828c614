"""Lets any program, even one from outside the toolchain, find a loader, drivers and layers."""

from __future__ import annotations

import json
import os
import re
from collections.abc import Iterable, Mapping
from pathlib import Path

_LAYER_MANIFEST = "VkLayer_khronos_validation.json"
_SWIFTSHADER_MANIFEST = Path("/usr/lib/chromium/vk_swiftshader_icd.json")
_SYSTEM_LIBRARY_PATTERNS = ("usr/lib/*-linux-gnu", "usr/lib64", "usr/lib")

SYSTEM_TEST_DEVICES = {
    "the system's lavapipe": "mesa-vulkan-drivers",
    "SwiftShader": "chromium-common",
}

# The layers add checks to each kernel, which report an access outside a binding or an allocation.
GPU_ASSISTED = {
    "VK_INSTANCE_LAYERS": "VK_LAYER_KHRONOS_validation",
    "VK_KHRONOS_VALIDATION_GPUAV_ENABLE": "true",
    "VK_KHRONOS_VALIDATION_GPUAV_SAFE_MODE": "true",
    # A check of an address is an inlined loop, and lavapipe's memory grows with the square of
    # their number: 1,700 in one unrolled kernel took over 20 GB. This limit is for each kernel.
    "VK_KHRONOS_VALIDATION_GPUAV_DEBUG_MAX_INSTRUMENTATIONS_COUNT": "128",
    "VK_KHRONOS_VALIDATION_VALIDATE_CORE": "false",
    "VK_KHRONOS_VALIDATION_REPORT_FLAGS": "error",
}


def driver_files(prefix: Path, env: Mapping[str, str]) -> str | None:
    """The value for VK_DRIVER_FILES, or None where the caller has chosen the drivers.

    The system's lavapipe is left out, as old ones give wrong results. The first driver to load
    decides which copy of libxcb and the like all get, and another may not load with that copy. So
    the system's drivers come first only if there is a GPU for them.
    """
    if "VK_DRIVER_FILES" in env or "VK_ICD_FILENAMES" in env:
        return None
    # The loader ignores VK_ADD_DRIVER_FILES once VK_DRIVER_FILES is set.
    files = [file for file in env.get("VK_ADD_DRIVER_FILES", "").split(":") if file]
    for folder in _loader_search_path(env):
        manifests = sorted(Path(folder, "vulkan/icd.d").glob("*.json"))
        files += [str(file) for file in manifests if not file.name.startswith("lvp_icd")]
    own = [str(file) for file in sorted(prefix.glob("share/vulkan/icd.d/lvp_icd*.json"))]
    return ":".join(dict.fromkeys(files + own if _has_gpu() else own + files))


def _has_gpu() -> bool:
    nodes = ("dri/renderD*", "nvidia[0-9]*", "dxg", "mali*", "kgsl*")
    return any(any(Path("/dev").glob(pattern)) for pattern in nodes)


def other_test_devices(prefix: Path, env: Mapping[str, str]) -> dict[str, dict[str, str]]:
    """The variables that choose each further software device that is installed, by its name."""
    devices = {}
    for manifest in prefix.glob("share/vulkan/icd.d/lvp_icd*.json"):
        for bits in (128, 512):
            devices[f"lavapipe with subgroups of {bits // 32}"] = {
                "VK_DRIVER_FILES": str(manifest),
                "LP_NATIVE_VECTOR_WIDTH": str(bits),
            }
    for folder in _loader_search_path(env):
        # A system may have one for each architecture, and the loader skips the foreign ones.
        if manifests := sorted(Path(folder, "vulkan/icd.d").glob("lvp_icd*.json")):
            devices["the system's lavapipe"] = {"VK_DRIVER_FILES": ":".join(map(str, manifests))}
    if _SWIFTSHADER_MANIFEST.exists():
        devices["SwiftShader"] = {"VK_DRIVER_FILES": str(_SWIFTSHADER_MANIFEST)}
    return devices


def _loader_search_path(env: Mapping[str, str]) -> list[str]:
    home = env.get("HOME", "/")
    folders = [
        env.get("XDG_CONFIG_HOME") or f"{home}/.config",
        env.get("XDG_CONFIG_DIRS") or "/etc/xdg",
        "/etc",
        env.get("XDG_DATA_HOME") or f"{home}/.local/share",
        env.get("XDG_DATA_DIRS") or "/usr/local/share:/usr/share",
    ]
    return [folder for folder in ":".join(folders).split(":") if folder]


def library_folder(prefix: Path) -> Path:
    """A folder for LD_LIBRARY_PATH that holds the loader and little else.

    The toolchain's whole lib/ would replace libraries under the system's own programs. But a
    process has one libstdc++, and lavapipe does not load beside one that is older than its own.
    """
    folder = prefix / "modelc" / "lib"
    folder.mkdir(parents=True, exist_ok=True)
    system = [found for pattern in _SYSTEM_LIBRARY_PATTERNS for found in Path("/").glob(pattern)]
    newer = _libstdcxx_version([prefix / "lib"]) > _libstdcxx_version(system)
    for name, wanted in (
        ("libvulkan.so.1", True),
        ("libstdc++.so.6", newer),
        ("libgcc_s.so.1", newer),
    ):
        link = folder / name
        if not wanted:
            link.unlink(missing_ok=True)
        elif not link.is_symlink():
            draft = link.with_name(f"{name}.{os.getpid()}")
            draft.symlink_to(prefix / "lib" / name)
            draft.replace(link)
    return folder


def _libstdcxx_version(folders: Iterable[Path]) -> int:
    names = [os.path.realpath(folder / "libstdc++.so.6") for folder in folders]
    matches = [re.search(r"\.so\.6\.0\.(\d+)$", name) for name in names]
    return max((int(match[1]) for match in matches if match), default=0)


def layer_folder(prefix: Path) -> Path:
    """A folder for VK_ADD_LAYER_PATH. The packaged manifest names its library without a path."""
    manifest = prefix / "modelc" / "layers" / _LAYER_MANIFEST
    if not manifest.exists():
        content = json.loads(
            (prefix / "share/vulkan/explicit_layer.d" / _LAYER_MANIFEST).read_bytes()
        )
        content["layer"]["library_path"] = str(prefix / "lib" / content["layer"]["library_path"])
        manifest.parent.mkdir(parents=True, exist_ok=True)
        draft = manifest.with_suffix(f".{os.getpid()}")
        draft.write_text(json.dumps(content))
        draft.replace(manifest)
    return manifest.parent
