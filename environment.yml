# culens with a prebuilt PyCUDA, for Windows and for machines without a compiler.
# In the checkout:  conda env create -f environment.yml
name: culens
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python=3.13
  - pycuda>=2025.1.2,<2027
  - cuda-version=12.9
  - pip
  - pip:
      - .[cuda12,heif,raw,select,video]
