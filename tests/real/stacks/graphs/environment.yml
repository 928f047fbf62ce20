name: gnn
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python 3.12.*
  - pytorch-cpu=2.10.0
  - pytorch_geometric
  - networkx
  - python-igraph
  - graphviz
  - python-graphviz
  - pip
  - pip:
    - -r requirements-pip.txt
