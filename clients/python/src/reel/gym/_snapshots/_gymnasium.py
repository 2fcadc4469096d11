"""Snapshots of classic control, toy text and Gymnasium's wrappers."""

from __future__ import annotations

from reel.gym._snapshots._snapshot import Snapshot, attributes

# A step takes a few microseconds here, so keyframes can be far apart.
_KEYFRAME_EVERY = 50

_ENVIRONMENTS = {
    "classic_control.acrobot.AcrobotEnv": "state",
    "classic_control.cartpole.CartPoleEnv": "state steps_beyond_terminated",
    "classic_control.continuous_mountain_car.Continuous_MountainCarEnv": "state",
    "classic_control.mountain_car.MountainCarEnv": "state",
    "classic_control.pendulum.PendulumEnv": "state last_u",
    "toy_text.blackjack.BlackjackEnv": ("dealer player dealer_top_card_suit dealer_top_card_value_str"),
    "toy_text.cliffwalking.CliffWalkingEnv": "s lastaction",
    "toy_text.frozen_lake.FrozenLakeEnv": "s lastaction",
    "toy_text.taxi.TaxiEnv": "s lastaction fickle_step taxi_orientation",
}

_WRAPPERS = {
    "atari_preprocessing.AtariPreprocessing": "lives game_over obs_buffer",
    "common.Autoreset": "autoreset",
    "common.TimeLimit": "_elapsed_steps",
    "rendering.AddWhiteNoise": "",
    "rendering.ObstructView": "",
    "stateful_action.RepeatAction": "",
    "stateful_action.StickyAction": ("last_action is_sticky_actions num_repeats repeats_taken"),
    "stateful_observation.DelayObservation": "observation_queue",
    "stateful_observation.FrameStackObservation": "obs_queue",
    "stateful_observation.MaxAndSkipObservation": "_obs_buffer",
    "stateful_observation.NormalizeObservation": ("obs_rms.mean obs_rms.var obs_rms.count _update_running_mean"),
    "stateful_observation.TimeAwareObservation": "timesteps",
    "stateful_reward.NormalizeReward": (
        "return_rms.mean return_rms.var return_rms.count discounted_reward _update_running_mean"
    ),
    "transform_action.ClipAction": "",
    "transform_action.DiscretizeAction": "",
    "transform_action.RescaleAction": "",
    "transform_action.TransformAction": "",
    "transform_observation.AddRenderObservation": "",
    "transform_observation.DiscretizeObservation": "",
    "transform_observation.DtypeObservation": "",
    "transform_observation.FilterObservation": "",
    "transform_observation.FlattenObservation": "",
    "transform_observation.GrayscaleObservation": "",
    "transform_observation.RescaleObservation": "",
    "transform_observation.ReshapeObservation": "",
    "transform_observation.ResizeObservation": "",
    "transform_observation.TransformObservation": "",
    "transform_reward.ClipReward": "",
    "transform_reward.TransformReward": "",
}

_PASSIVE_WRAPPERS = {
    "common.OrderEnforcing": "",
    "common.PassiveEnvChecker": "",
    "common.RecordEpisodeStatistics": "episode_returns episode_lengths",
    "rendering.HumanRendering": "",
    "rendering.RecordVideo": "",
    "rendering.RenderCollection": "",
}

SNAPSHOTS: dict[str, Snapshot] = {
    **{
        f"gymnasium.envs.{cls}": attributes(*names.split(), keyframe_every=_KEYFRAME_EVERY)
        for cls, names in _ENVIRONMENTS.items()
    },
    **{f"gymnasium.wrappers.{cls}": attributes(*names.split()) for cls, names in _WRAPPERS.items()},
    **{
        f"gymnasium.wrappers.{cls}": attributes(*names.split(), passive=True)
        for cls, names in _PASSIVE_WRAPPERS.items()
    },
}
