# What the compiler is built from on Windows and macOS, at the versions of ../environment.yml. The
# C++ compiler is the system's.
name: modelc-release
channels:
  - conda-forge
dependencies:
  - python=3.12
  - pip
  - mlir=21
  - llvmdev=21
  - cmake=4
  - ninja
  - spirv-tools=2026.2
  - spirv-headers
  - flatbuffers=25
  - libvulkan-headers=1.4.341
  - libprotobuf
  - onnx=1.21
  - zlib
  - libpng
  - libjpeg-turbo
  - libexif
  - miniz
  - nlohmann_json
