name: culens
channels: [conda-forge, nodefaults]
dependencies:
  - python>=3.12
  - pycuda>=2025.1
  - cuda-version=12.9
  - cuda-bindings
  - cuda-core>=1.0
  - cuda-nvrtc
  - pip
