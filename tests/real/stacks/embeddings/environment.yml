name: retrieval
channels:
  - conda-forge
dependencies:
  - python=3.12
  - pytorch=2.10.0
  - scikit-learn
  - pip
  - pip:
      - sentence-transformers
      - datasets
      - evaluate
      - faiss-cpu
