# The newest ONNX and ONNX Runtime. The toolchain's are older, and may share a fault with modelc.
name: newest
channels:
  - conda-forge
dependencies:
  - python=3.12
  - pip
  - pip:
      - onnx==1.24.*
      - onnxruntime==1.32.*
      - pytest==9.*
