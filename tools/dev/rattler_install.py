"""Usage: rattler_install.py PREFIX CHANNEL[,CHANNEL...] PACKAGE...

Run by conda.py, in a virtual environment that holds py-rattler.
"""

from __future__ import annotations

import asyncio
import os
import sys

import rattler


async def create(prefix: str, channels: list[str], packages: list[str]) -> None:
    print("solving", flush=True)
    # Plain strings would be parsed strictly, which refuses conda's name=version=build.
    specs = [rattler.MatchSpec(package, strict=False) for package in packages]
    records = await rattler.solve(channels, specs, virtual_packages=rattler.VirtualPackage.detect())
    print(f"downloading and linking {len(records)} packages", flush=True)
    await rattler.install(records, target_prefix=prefix, show_progress=True)


if __name__ == "__main__":
    asyncio.run(create(sys.argv[1], sys.argv[2].split(","), sys.argv[3:]))
    # The library's worker threads can crash an interpreter that is shutting down.
    sys.stdout.flush()
    os._exit(0)
