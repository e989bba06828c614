# Builds what a release holds, and attaches it to a draft. `./dev lint` checks this file, but it has
# never run: see docs/internals/releasing.md.
name: release

on:
  push:
    tags: ["v*"]
  workflow_dispatch:

permissions:
  contents: read

defaults:
  run:
    # A login shell, which activates the conda environment.
    shell: bash -leo pipefail {0}

jobs:
  wheel:
    strategy:
      fail-fast: false
      matrix:
        os: [ubuntu-24.04, windows-2022, macos-14]
    runs-on: ${{ matrix.os }}
    env:
      MACOSX_DEPLOYMENT_TARGET: "14.0"
    steps:
      - uses: actions/checkout@v4
      - if: runner.os == 'Linux'
        run: ./dev wheel
      - if: runner.os != 'Linux'
        uses: mamba-org/setup-micromamba@v2
        with:
          environment-file: .github/environment.yml
          init-shell: bash
      - if: runner.os != 'Linux'
        run: |
          prefix=$CONDA_PREFIX
          if [ "$RUNNER_OS" = Windows ]; then prefix=$(cygpath --mixed "$prefix")/Library; fi
          python -m pip wheel . --verbose --no-deps --wheel-dir dist \
            --config-settings "cmake.define.CMAKE_PREFIX_PATH=$prefix"
      - uses: actions/upload-artifact@v4
        with:
          name: wheel-${{ matrix.os }}
          path: dist/*.whl

  # On a machine with none of the libraries that built it. It has no Vulkan device.
  try-wheel:
    needs: wheel
    if: ${{ !cancelled() }}
    strategy:
      fail-fast: false
      matrix:
        os: [ubuntu-24.04, windows-2022, macos-14]
    runs-on: ${{ matrix.os }}
    defaults:
      run:
        shell: bash
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.12"
      - uses: actions/download-artifact@v4
        with:
          name: wheel-${{ matrix.os }}
          path: dist
      - run: |
          python -m pip install dist/*.whl
          python -c "import modelc; modelc.compile('samples/digits/digits.onnx').save('digits.mcb')"
          modelc-run inspect digits.mcb

  runtime:
    strategy:
      fail-fast: false
      matrix:
        include:
          - { name: windows-x64, os: windows-2022 }
          - { name: macos-arm64, os: macos-14 }
          - { name: android-arm64-v8a, os: ubuntu-24.04, abi: arm64-v8a }
          - { name: android-armeabi-v7a, os: ubuntu-24.04, abi: armeabi-v7a }
          - { name: android-x86_64, os: ubuntu-24.04, abi: x86_64 }
    runs-on: ${{ matrix.os }}
    env:
      ABI: ${{ matrix.abi }}
      PREFIX: modelc-runtime-${{ matrix.name }}
      MACOSX_DEPLOYMENT_TARGET: "14.0"
    steps:
      - uses: actions/checkout@v4
      - uses: mamba-org/setup-micromamba@v2
        with:
          environment-name: runtime
          create-args: cmake=4 flatbuffers=25 libvulkan-headers=1.4.341 nlohmann_json
          init-shell: bash
      - run: |
          settings=(-DMODELC_BUILD_COMPILER=OFF -DMODELC_BUILD_TESTS=OFF)
          if [ -n "$ABI" ]; then
            settings+=(--toolchain "$ANDROID_NDK_LATEST_HOME/build/cmake/android.toolchain.cmake")
            settings+=("-DANDROID_ABI=$ABI" -DANDROID_PLATFORM=android-28)
          fi
          headers=$(dirname "$(command -v flatc)")/../include
          if [ "$RUNNER_OS" = Windows ]; then headers=$(cygpath --mixed "$headers"); fi
          cmake -S . -B build "${settings[@]}" "-DMODELC_JSON_INCLUDE_DIR=$headers"
          cmake --build build --config Release --parallel 4 \
            --target modelc-runtime modelc-runtime-static modelc-run
          cmake --install build --config Release --strip --prefix "$PREFIX"
          mkdir -p "$PREFIX/bin"
          find build/bin -name modelc-run -o -name modelc-run.exe | while read -r program; do
            cp "$program" "$PREFIX/bin"
          done
          cp LICENSE NOTICE "$PREFIX"
          tar -czf "$PREFIX.tar.gz" "$PREFIX"
      - uses: actions/upload-artifact@v4
        with:
          name: runtime-${{ matrix.name }}
          path: "*.tar.gz"

  draft:
    if: github.ref_type == 'tag'
    needs: [try-wheel, runtime]
    runs-on: ubuntu-24.04
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v4
        with:
          path: dist
          merge-multiple: true
      - run: gh release create "$GITHUB_REF_NAME" dist/* --draft --verify-tag --generate-notes
        env:
          GH_REPO: ${{ github.repository }}
          GH_TOKEN: ${{ github.token }}
