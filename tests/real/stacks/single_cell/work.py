"""Finds two kinds of cell in made-up counts, and tests a gene in R."""

import mudata
import numpy
import scanpy
from rpy2 import robjects

means = numpy.repeat([[9] * 20 + [1] * 20, [1] * 20 + [9] * 20], 40, axis=0)
cells = scanpy.AnnData(numpy.random.default_rng(0).poisson(means).astype("float32"))
scanpy.pp.log1p(cells)
scanpy.pp.pca(cells, 5)
assert cells.obsm["X_pca"][:40, 0].mean() * cells.obsm["X_pca"][40:, 0].mean() < 0
mudata.MuData({"rna": cells}).write("cells.h5mu")
gene = mudata.read("cells.h5mu")["rna"].X[:, 0].tolist()
test = robjects.r("function(a, b) t.test(a, b)$p.value")
assert test(robjects.FloatVector(gene[:40]), robjects.FloatVector(gene[40:]))[0] < 1e-6
