"""The GPUs that Mesa's drivers can be made to see."""

from __future__ import annotations

from dataclasses import dataclass, field


@dataclass(frozen=True)
class Driver:
    name: str
    #: modelc's family for its GPUs.
    family: str
    #: Debian builds some drivers only for arm64.
    architecture: str
    #: Its manifest is ICD_icd.json.
    icd: str
    #: The library that stands in for the kernel's driver is libSHIM_noop_drm_shim.so.
    shim: str | None
    variables: dict[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Gpu:
    title: str
    driver: Driver
    variables: dict[str, str] = field(default_factory=dict)


RADV = Driver("RADV", "amd", "amd64", "radeon", "amdgpu")
NVK = Driver("NVK", "nvidia", "amd64", "nouveau", "nouveau")
ANV = Driver("ANV", "intel", "amd64", "intel", None)
TURNIP = Driver("Turnip", "adreno", "amd64", "freedreno", "freedreno")
HONEYKRISP = Driver("Honeykrisp", "apple", "amd64", "asahi", "asahi", {"AGX_MESA_DEBUG": "shaders"})
PANVK = Driver(
    "PanVK", "mali", "arm64", "panfrost", "panfrost", {"PAN_I_WANT_A_BROKEN_VULKAN_DRIVER": "1"}
)
V3DV = Driver("V3DV", "videocore", "arm64", "broadcom", "v3d")
PVR = Driver(
    "PVR",
    "powervr",
    "arm64",
    "powervr_mesa",
    "powervr",
    {"PVR_I_WANT_A_BROKEN_VULKAN_DRIVER": "1", "PCO_DEBUG_PRINT": "cs", "PCO_COLOR": "off"},
)

GPUS = {
    "rdna2": Gpu("Radeon RX 6800", RADV, {"AMDGPU_GPU_ID": "navi21"}),
    "rdna3": Gpu("Radeon RX 7900", RADV, {"AMDGPU_GPU_ID": "navi31"}),
    "rdna4": Gpu("Radeon RX 9070", RADV, {"AMDGPU_GPU_ID": "gfx1201"}),
    "vega": Gpu("Radeon Vega (Renoir)", RADV, {"AMDGPU_GPU_ID": "renoir"}),
    "turing": Gpu("NVIDIA Turing", NVK, {"NOUVEAU_CHIPSET": "162"}),
    "ampere": Gpu("NVIDIA Ampere", NVK, {"NOUVEAU_CHIPSET": "172"}),
    "ada": Gpu("NVIDIA Ada", NVK, {"NOUVEAU_CHIPSET": "192"}),
    # IntelShim.c explains these.
    "uhd-620": Gpu("Intel UHD 620", ANV, {"MODELC_INTEL_GPU": "5917 3 8 0"}),
    "iris-xe": Gpu("Intel Iris Xe", ANV, {"MODELC_INTEL_GPU": "9a49 4 16 0"}),
    "arc-a770": Gpu("Intel Arc A770", ANV, {"MODELC_INTEL_GPU": "56a0 4 16 8"}),
    "arc-b580": Gpu("Intel Arc B580", ANV, {"MODELC_INTEL_GPU": "e20b 4 16 8"}),
    "adreno-618": Gpu("Adreno 618", TURNIP, {"FD_GPU_ID": "618"}),
    "adreno-740": Gpu("Adreno 740", TURNIP, {"FD_GPU_ID": "740"}),
    "adreno-830": Gpu("Adreno 830", TURNIP, {"FD_GPU_ID": "830"}),
    "mali-g610": Gpu("Mali-G610", PANVK, {"PAN_GPU_ID": "a867"}),
    "mali-g720": Gpu("Mali-G720", PANVK, {"PAN_GPU_ID": "c800:4"}),
    "m1": Gpu("Apple M1", HONEYKRISP),
    "pi4": Gpu("Raspberry Pi 4", V3DV, {"V3D_GPU_ID": "42"}),
    "pi5": Gpu("Raspberry Pi 5", V3DV, {"V3D_GPU_ID": "71"}),
    "powervr": Gpu("PowerVR BXS-4-64", PVR),
}
#: One for each driver.
DEFAULT_GPUS = ["rdna3", "ada", "iris-xe", "adreno-740", "mali-g610", "m1", "pi5", "powervr"]
