# /// script
# requires-python = "==3.12.*"
# dependencies = [
#     "jax[cpu]",
#     "flax",
#     "optax",
#     "orbax-checkpoint",
# ]
# ///
"""Trains a small Flax model with a compiled step, and restores its checkpoint."""

import os

import flax.linen
import jax
import optax
import orbax.checkpoint

x = jax.random.normal(jax.random.key(0), (64, 3))
model, optimizer = flax.linen.Dense(1), optax.sgd(0.2)
weights = model.init(jax.random.key(1), x)
state = optimizer.init(weights)


@jax.jit
def step(weights, state):
    def error(weights):
        return ((model.apply(weights, x)[:, 0] - x.sum(1)) ** 2).mean()

    loss, slopes = jax.value_and_grad(error)(weights)
    changes, state = optimizer.update(slopes, state)
    return optax.apply_updates(weights, changes), state, loss


for _ in range(100):
    weights, state, loss = step(weights, state)
assert loss < 1e-3
with orbax.checkpoint.StandardCheckpointer() as store:
    store.save(os.path.abspath("saved"), weights)
    store.wait_until_finished()
    restored = store.restore(os.path.abspath("saved"), weights)
assert (restored["params"]["kernel"] == weights["params"]["kernel"]).all()
