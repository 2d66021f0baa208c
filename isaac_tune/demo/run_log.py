"""A run's banners and files, laid out as Isaac Lab's rsl_rl script lays them out."""

from dataclasses import asdict
from datetime import datetime
from pathlib import Path

import torch
import yaml
from torch.utils.tensorboard import SummaryWriter

from isaac_tune.demo.settings import Settings


class RunLog:
    def __init__(self, settings: Settings) -> None:
        agent = settings.agent
        experiment = Path("logs", "rsl_rl", agent.experiment_name).absolute()
        timestamp = datetime.now().strftime("%Y-%m-%d_%H-%M-%S")
        print(f"[INFO] Logging experiment in directory: {experiment}")
        print(f"Exact experiment name requested from command line: {timestamp}")
        self._folder = experiment / (f"{timestamp}_{agent.run_name}" if agent.run_name else timestamp)
        self._max_iterations = agent.max_iterations
        self._dump_parameters(settings)
        self._writer = SummaryWriter(str(self._folder))

    def write(self, iteration: int, scalars: dict[str, float]) -> None:
        for tag, value in scalars.items():
            self._writer.add_scalar(tag, value, iteration)
        self._writer.flush()
        shown = "  ".join(f"{tag} {value:.2f}" for tag, value in scalars.items() if tag.startswith("Train/"))
        print(f"Learning iteration {iteration}/{self._max_iterations}  {shown}")

    def save(self, iteration: int, policy: torch.nn.Module) -> None:
        torch.save({"model_state_dict": policy.state_dict(), "iter": iteration}, self._folder / f"model_{iteration}.pt")

    def close(self) -> None:
        self._writer.close()

    def _dump_parameters(self, settings: Settings) -> None:
        folder = self._folder / "params"
        folder.mkdir(parents=True, exist_ok=True)
        for section, values in asdict(settings).items():
            (folder / f"{section}.yaml").write_text(yaml.safe_dump(values, sort_keys=False), encoding="utf-8")
