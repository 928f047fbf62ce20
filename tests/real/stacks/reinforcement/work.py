"""Runs PPO on CartPole, renders a frame, and steps a MuJoCo body."""

import os

os.environ["SDL_VIDEODRIVER"] = os.environ["SDL_AUDIODRIVER"] = "dummy"

import gymnasium
from stable_baselines3 import PPO

pole = gymnasium.make("CartPole-v1", render_mode="rgb_array")
agent = PPO("MlpPolicy", pole, n_steps=256, seed=0, tensorboard_log="logs").learn(512)
agent.save("agent")
assert PPO.load("agent").predict(pole.reset()[0])[0] in (0, 1)
assert pole.render().shape == (400, 600, 3)
hopper = gymnasium.make("Hopper-v5")
before = hopper.reset(seed=0)[0]
assert (hopper.step(hopper.action_space.sample())[0] != before).any()
