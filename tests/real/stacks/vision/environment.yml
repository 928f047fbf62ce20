name: vision
channels:
  - conda-forge
dependencies:
  - python=3.12
  - pytorch=2.10.0
  - torchvision
  - opencv
  - scikit-image
  - matplotlib
  - pip
  - pip:
      - albumentations
      - timm>=1.0
      - kornia
