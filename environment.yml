# The pinned toolchain. `./dev` creates it in the user's cache folder.
name: modelc
channels:
  - conda-forge
dependencies:
  - python=3.12
  - mlir=21
  - llvmdev=21
  - llvm-tools=21
  - lit
  - clangxx=21
  - clang-tools=21
  - lld=21
  - cmake=4
  - ninja
  - ccache=4
  - spirv-tools=2026.2
  - spirv-headers
  - flatbuffers=25
  - libvulkan-loader=1.4.341
  - libvulkan-headers=1.4.341
  - vulkan-tools
  - vulkan-validation-layers=1.4.341
  - mesa-lavapipe=26.1
  - libprotobuf
  - gtest
  - onnx=1.21
  - onnxruntime=1.24.*=*cpu*
  - numpy=2
  - pytest=9
  - pytest-xdist
  - ruff=0.16
  - mypy=1.20
  - huggingface_hub
  - zlib
  - libpng
  - libjpeg-turbo
  - libexif
  - miniz
  - nlohmann_json
  - patchelf
  - pip
  # The references that the tests of TFLite and Caffe compare with. OpenCV 5 reads no Caffe.
  - pip:
      - ai-edge-litert==2.4.*
      - opencv-python-headless==4.14.*
