"""Where the files of a recorded command lay."""

from typing import NotRequired, TypedDict


class Layout(TypedDict):
    """Each path leads down from one folder that holds them all."""

    folder: str
    """The working folder."""
    paths: dict[str, str]
    """Each input, output and checkout, by role."""
    folders: list[str]
    """The folders that stood ready for the outputs."""
    command: NotRequired[list[str]]
    """The command with its absolute paths moved into this layout, if it has any that are bound."""
    exclude: NotRequired[list[str]]


def texts_of(layout: Layout) -> list[list[str]]:
    """Each of these is a list of text in a sound record."""
    paths = [layout["folder"], *layout["paths"].values()]
    return [paths, layout["folders"], layout.get("command", []), layout.get("exclude", [])]
