# Peers and exporters. `./dev bench` creates this in the user's cache folder.
name: bench
channels:
  - conda-forge
dependencies:
  - python=3.12
  # PyPI's PyTorch would bring gigabytes of CUDA libraries.
  - pytorch-cpu=2.13
  - torchvision=*=cpu*
  - pip
  - pip:
      - ai-edge-litert==2.4.*
      - iree-base-compiler==3.14.*
      - iree-base-runtime==3.14.*
      - ncnn==1.0.20261020
      - pnnx==20261020
      - onnx==1.21.0
      - onnxruntime-webgpu==1.27.*
      - onnxscript==0.7.*
      - timm==1.0.*
      - transformers==5.27.*
