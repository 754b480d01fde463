"""The training loop."""

import copy
import time
from collections.abc import Iterator
from dataclasses import replace

import torch

from rspipe.core.errors import SettingError
from rspipe.core.progress import track
from rspipe.training.checkpoint import Checkpoint
from rspipe.training.device import half_precision
from rspipe.training.optimiser import optimisers, rate_share
from rspipe.training.task import Task

_SAVE_EVERY_S = 60
_HISTORY_POINTS = 200
_VALIDATE_EVERY = 40  # points of history
_GREATEST_GRADIENT = 20.0


def fit(start: Checkpoint, task: Task, device: torch.device) -> Iterator[Checkpoint]:
    """Train from `start` to the last step of its recipe, and yield a checkpoint every minute and at the end."""
    try:
        yield from _fit(start, task, device)
    except torch.OutOfMemoryError as error:
        raise SettingError(f"{device} is out of memory; lower the recipe's batch_size, or free the card") from error


def _fit(start: Checkpoint, task: Task, device: torch.device) -> Iterator[Checkpoint]:
    recipe, history, steps = start.recipe, list(start.history), start.recipe.schedule.steps or 0
    averaged = start.network().to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]
    network = copy.deepcopy(averaged)
    if not recipe.schedule.frozen_stem:
        network.requires_grad_()
    steppers = optimisers(network.train(), recipe.schedule)
    if start.state:
        network.load_state_dict(start.state["weights"])
        for stepper, state in zip(steppers, start.state["optimisers"], strict=True):
            stepper.load_state_dict(state)
        task.state = start.state.get("task", {})
    precision = half_precision(device)
    scaler = torch.GradScaler(device.type, enabled=precision == torch.float16)
    means, latest, parameters = _floats(averaged), _floats(network), list(network.parameters())
    losses, saved_at = [], time.monotonic()

    stream = track(task.batches(start.step, steps, averaged), "Training", steps - start.step)
    for step, batch in enumerate(stream, start.step + 1):
        with torch.autocast(device.type, precision, enabled=precision is not None):
            terms = task.loss(network, batch)
        stacked = torch.stack(list(terms.values()))
        scaler.scale(stacked.sum()).backward()
        for stepper in steppers:
            scaler.unscale_(stepper)
        torch.nn.utils.clip_grad_norm_(parameters, _GREATEST_GRADIENT)
        for stepper in steppers:
            for group in stepper.param_groups:
                group["lr"] = recipe.schedule.learning_rate * group.get("share", 1) * rate_share(step - 1, steps)
            scaler.step(stepper)
            stepper.zero_grad()
        scaler.update()
        torch._foreach_lerp_(means, latest, max(20 / (step + 19), 0.001))

        losses.append(stacked.detach())  # reading them now would wait for the card
        if step % max(1, steps // _HISTORY_POINTS) == 0 or step == steps:
            history.append({"step": step} | dict(zip(terms, torch.stack(losses).mean(0).tolist(), strict=True)))
            losses.clear()
            if len(history) % _VALIDATE_EVERY == 0 or step == steps:
                history[-1] |= task.validate(averaged, step == steps)
        if step == steps or time.monotonic() - saved_at > _SAVE_EVERY_S:
            if not all(values.isfinite().all() for values in averaged.parameters()):
                raise SettingError(f"training diverged by step {step}; lower the recipe's learning_rate")
            state = {"weights": network.state_dict(), "optimisers": [stepper.state_dict() for stepper in steppers]}
            yield replace(
                start, step=step, averaged=averaged.state_dict(), state=state | {"task": task.state}, history=history
            )
            saved_at = time.monotonic()


def _floats(network: torch.nn.Module) -> list[torch.Tensor]:
    """The weights and statistics, in the network's own memory."""
    return [values for values in network.state_dict().values() if values.is_floating_point()]
