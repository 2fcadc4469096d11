"""Environments for the tests, by name, so that another process can make the same one."""

from dataclasses import dataclass
from typing import Any

import gymnasium as gym
import numpy as np
from gym_needs import need
from gymnasium import spaces
from gymnasium import wrappers as w
from gymnasium.envs.classic_control import CartPoleEnv

import reel.gym


class Walk(gym.Env):
    """Has every kind of space, and returns one array again and again."""

    def __init__(self):
        self.action_space = spaces.Dict(
            move=spaces.Tuple([spaces.Discrete(3, start=-1), spaces.Box(-1, 1, (2,))]),
            keys=spaces.MultiDiscrete([2, 3]),
            bits=spaces.MultiBinary(3),
            say=spaces.Text(4),
        )
        self.observation_space = spaces.Dict(
            place=spaces.Box(-np.inf, np.inf, (2,), np.float64),
            heard=spaces.Tuple([spaces.Text(4), spaces.Discrete(7)]),
        )
        self.place = np.zeros(2)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.place[:] = self.np_random.normal(size=2) + (options or {}).get("low", 0)
        return {"place": self.place, "heard": ("a", 0)}, {}

    def step(self, action):
        self.place += action["move"][0] * action["move"][1] + self.np_random.normal(size=2)
        pressed = int(action["keys"].sum() + action["bits"].sum())
        return {"place": self.place, "heard": (action["say"], pressed)}, self.place[0], pressed == 6, False, {}


class RegisteredWalk(Walk):
    pass


reel.gym.register(RegisteredWalk, lambda env: env.place, lambda env, place: np.copyto(env.place, place))


class Tiring(CartPoleEnv):
    """A known environment with more state."""

    def reset(self, **kwargs):
        self.force_mag = 10.0
        return super().reset(**kwargs)

    def step(self, action):
        self.force_mag *= 0.9
        return super().step(action)


class RegisteredTiring(Tiring):
    pass


reel.gym.register(RegisteredTiring, attributes=["force_mag"], keyframe_every=4)


class Smooth(gym.Wrapper):
    """An unknown wrapper with state."""

    def reset(self, **kwargs):
        self.total = 0.0
        return self.env.reset(**kwargs)

    def step(self, action):
        observation, reward, *rest = self.env.step(action)
        self.total = 0.9 * self.total + float(np.sum(observation))
        return observation, reward + self.total, *rest


class Odometer(gym.Wrapper):
    """Remembers earlier episodes, so only a new one replays the first."""

    def __init__(self, env):
        super().__init__(env)
        self.steps = 0

    def step(self, action):
        self.steps += 1
        observation, _, *rest = self.env.step(action)
        return observation, self.steps, *rest


class Worn(Walk):
    """The same, in an environment."""

    def __init__(self):
        super().__init__()
        self.steps = 0

    def step(self, action):
        self.steps += 1
        observation, _, *rest = super().step(action)
        return observation, self.steps, *rest


gym.register("Worn-v0", Worn, disable_env_checker=True)


@dataclass
class Case:
    make: Any
    needs: str = ""
    exact: bool = True
    steps: int = 120  # at most, in an episode
    episodes: int = 3
    options: Any = None
    act: Any = None  # changes a sampled action

    def __call__(self):
        if self.needs:
            need(*self.needs.split())
        return self.make()


def made(env_id, *wrappers, **kwargs):
    def make():
        env = gym.make(env_id, **kwargs)
        for wrap in wrappers:
            env = wrap(env)
        return env

    return make


def usual_wrappers(env):
    env = w.RecordEpisodeStatistics(w.TimeLimit(env, 90))
    env = w.StickyAction(w.ClipAction(w.RescaleAction(env, -1, 1)), 0.3, (1, 3))
    env = w.NormalizeReward(w.NormalizeObservation(env))
    return w.FrameStackObservation(w.TimeAwareObservation(w.DelayObservation(env, 2)), 4)


def deepmind(env):
    return w.ClipReward(w.FrameStackObservation(w.AtariPreprocessing(env, terminal_on_life_loss=True), 4), -1, 1)


def airstriker(**kwargs):
    return need("stable_retro").make("Airstriker-Genesis-v0", render_mode=None, **kwargs)


def atari(game, *wrappers, steps=120, exact=True, episodes=2, **kwargs):
    return Case(made(f"ALE/{game}-v5", *wrappers, **kwargs), "ale_py cv2", exact, steps, episodes)


def pendulum(*wrappers, **fields):
    return Case(made("Pendulum-v1", *wrappers), **fields)


MAIN = {
    "CartPole": Case(made("CartPole-v1"), episodes=12),
    "FrozenLake": Case(made("FrozenLake8x8-v1"), episodes=8),
    "HalfCheetah": Case(made("HalfCheetah-v5"), "mujoco", steps=1000, episodes=2),
    "Ant": Case(made("Ant-v5"), "mujoco", steps=300),
    "Humanoid": Case(made("Humanoid-v5"), "mujoco", episodes=8),
    "LunarLander": Case(made("LunarLander-v3", enable_wind=True), "Box2D", exact=False, episodes=4),
    "BipedalWalker": Case(made("BipedalWalker-v3"), "Box2D", exact=False, episodes=6),
    "Tetris": atari("Tetris", steps=1000),
    "Breakout": atari("Breakout", steps=1000),
    "MsPacman": atari("MsPacman", steps=1000),
    "Airstriker": Case(airstriker, steps=500, episodes=2),
    "usual-wrappers": Case(made("HalfCheetah-v5", usual_wrappers), "mujoco"),
}

LIGHT = {
    **{
        name: Case(made(name))
        for name in [
            *["Acrobot-v1", "CartPole-v1", "MountainCar-v0", "MountainCarContinuous-v0", "Pendulum-v1"],
            *["Blackjack-v1", "CliffWalkingSlippery-v1", "FrozenLake-v1"],
        ]
    },
    "Taxi": Case(made("Taxi-v4", is_rainy=True, fickle_passenger=True)),
    "float64-actions": pendulum(act=lambda action: action.astype(np.float64) / 3),
    "list-actions": pendulum(act=lambda action: action.tolist()),
    "options": Case(made("CartPole-v1"), options={"low": -0.2, "high": 0.1}),
    "stack": pendulum(usual_wrappers),
    "Autoreset": Case(made("CartPole-v1", w.Autoreset), act=int),
    "MaxAndSkip": Case(made("CartPole-v1", lambda env: w.MaxAndSkipObservation(env, 4)), episodes=8),
    "RepeatAction": pendulum(lambda env: w.RepeatAction(env, 3)),
    "Discretize": pendulum(lambda env: w.DiscretizeObservation(w.DiscretizeAction(env, 5), 9)),
    "Transform": pendulum(lambda env: w.TransformReward(w.DtypeObservation(env, np.float64), lambda r: r / 3)),
    "spaces": Case(Walk, exact=False, options={"low": 5}),
    "spaces-registered": Case(RegisteredWalk),
    "subclass": Case(Tiring, exact=False, options={"low": -0.2, "high": 0.1}),
    "subclass-registered": Case(RegisteredTiring),
    "unknown-wrapper": pendulum(w.NormalizeObservation, Smooth, exact=False),
    "remembering-wrapper": pendulum(Odometer, exact=False, episodes=1),
    "remembering-env": Case(Worn, exact=False, episodes=1),
    "remembering-env-by-id": Case(made("Worn-v0", w.RecordEpisodeStatistics), exact=False, episodes=1),
}

HEAVY = {
    **{
        f"{name}-{version}": Case(made(f"{name}-{version}"), "mujoco")
        for name in [
            *["Ant", "HalfCheetah", "Hopper", "Humanoid", "HumanoidStandup", "InvertedDoublePendulum"],
            *["InvertedPendulum", "Pusher", "Reacher", "Swimmer", "Walker2d"],
        ]
        for version in ("v4", "v5")
        if (name, version) != ("Pusher", "v4")  # which needs MuJoCo 2
    },
    "BipedalWalkerHardcore": Case(made("BipedalWalkerHardcore-v3"), "Box2D", exact=False, steps=60, episodes=4),
    "LunarLander-normalized": Case(made("LunarLanderContinuous-v3", usual_wrappers), "Box2D", exact=False),
    "CarRacing": Case(made("CarRacing-v3", domain_randomize=True), "Box2D pygame", exact=False, steps=8, episodes=2),
    "rendered": Case(made("CartPole-v1", w.AddRenderObservation, render_mode="rgb_array"), "pygame"),
    "atari-ram": atari("Seaquest", obs_type="ram"),
    "atari-grayscale": atari("Qbert", obs_type="grayscale"),
    "atari-frameskip-1": atari("Amidar", frameskip=1, steps=400),
    "atari-random-frameskip": atari("Pong", frameskip=(2, 5)),
    "atari-very-sticky": atari("Breakout", frameskip=1, repeat_action_probability=0.95, steps=400),
    "atari-continuous": atari("Breakout", continuous=True, frameskip=1, steps=400),
    "atari-preprocessed": atari("SpaceInvaders", deepmind, frameskip=1, steps=300),
    "atari-autoreset": atari("Freeway", w.Autoreset, max_num_frames_per_episode=130),
    "atari-board-game": atari("TicTacToe3D", exact=False, steps=40),
    "atari-sound": atari("Pong", sound_obs=True, exact=False, steps=40, episodes=1),
    "atari-unknown-wrapper": atari("Breakout", Smooth, exact=False, steps=40),
    "retro-unknown-wrapper": Case(lambda: Smooth(airstriker()), exact=False, steps=20, episodes=2),
}

CASES = MAIN | LIGHT | HEAVY
