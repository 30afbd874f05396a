"""Whether JupyterLab can show this environment's widgets."""

from __future__ import annotations

from importlib import metadata


def problem() -> str | None:
    """What is wrong, or None. pip gives ipywidgets 7.7.1 the front end of ipywidgets 8."""
    try:
        widgets, front_end = map(metadata.version, ("ipywidgets", "jupyterlab_widgets"))
    except metadata.PackageNotFoundError:
        return None  # the front end may be in the server's environment
    if not widgets.startswith("7.") or front_end.startswith("1."):
        return None
    return (
        f"JupyterLab will show no widgets: ipywidgets {widgets} needs jupyterlab_widgets 1, and "
        f'finds {front_end}.\nRun `pip install "jupyterlab_widgets<2"`, and restart JupyterLab.'
    )
