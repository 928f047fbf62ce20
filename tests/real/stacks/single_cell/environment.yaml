name: sc
channels:
  - conda-forge
  - defaults
dependencies:
  - python=3.12
  - scanpy
  - leidenalg
  - r-base
  - rpy2
  - pip
  - pip:
      - pydeseq2
      - mudata
