"""Where a model's weights are: in a folder, or on the hub."""

from pathlib import Path

from .calls import SetupError
from .settings import ModelSettings


def source(model: ModelSettings, folder: Path) -> str:
    """The id as a loader needs it. A path is taken from the study's `folder`."""
    path = folder / Path(model.id).expanduser()
    if path.exists():
        return str(path.resolve())
    if model.id.startswith((".", "~")) or Path(model.id).is_absolute():
        raise SetupError(
            f"there is no model at {path}; give a folder that holds config.json and the weights,"
            ' or a hub id such as "HuggingFaceTB/SmolLM2-135M-Instruct"'
        )
    return model.id
