# What the front ends and the cluster sample work with. `./dev test` and `./dev bench --workloads`
# create this in the user's cache folder.
name: workloads
channels:
  - conda-forge
dependencies:
  - python=3.12
  # PyPI's PyTorch would bring gigabytes of CUDA libraries.
  - pytorch-cpu=2.13
  - torchvision=*=cpu*
  - pip
  - pip:
      - onnx==1.21.0
      - onnxruntime==1.24.*
      - onnxscript==0.7.*
      - dask[distributed]
      - netCDF4
      - scipy
      - tqdm
      - matplotlib
      - nengo==4.1.*
      # Nengo's suite loads under no newer pytest.
      - pytest==7.4.4
      - pytest-allclose
      - pytest-plt
      - pytest-rng
      - pytest-xdist
      - setuptools<80
      # BindsNET pins PyPI's PyTorch, so what else it imports is listed here.
      - --no-deps bindsnet==0.3.4
      - ale-py
      - gymnasium
      - opencv-python-headless
      - pandas
      - scikit-image
      - scikit-learn
      - tensorboardX
