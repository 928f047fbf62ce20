"""Samples a mean. PyTensor compiles the model with the environment's own C++ compiler."""

import sys

import corner
import emcee
import numpy
import pymc
import pytensor

assert pytensor.config.cxx.startswith(sys.prefix), pytensor.config.cxx
with pymc.Model() as model:
    pymc.Normal("seen", pymc.Flat("mean"), observed=numpy.full(25, 3.0))
density = model.compile_logp()
sampler = emcee.EnsembleSampler(8, 1, lambda point: density({"mean": point[0]}))
sampler.run_mcmc(numpy.random.default_rng(0).normal(3, 1, (8, 1)), 300)
draws = sampler.get_chain(discard=100, flat=True)
assert abs(draws.mean() - 3) < 0.2
corner.corner(draws).savefig("posterior.png")
