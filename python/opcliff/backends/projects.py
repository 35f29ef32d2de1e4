"""The projects that faults are filed with. See src/backend/backend.h."""

from __future__ import annotations

from dataclasses import dataclass


@dataclass(frozen=True)
class Project:
    name: str
    #: Where an issue is filed.
    tracker: str
    #: The file in templates/reports, less ".md.in", that has the headings of its issue form.
    layout: str = "plain"


def on_github(name: str, repository: str, layout: str = "plain") -> Project:
    return Project(name, f"https://github.com/{repository}/issues", layout)


PYTORCH = on_github("PyTorch", "pytorch/pytorch", "pytorch")
#: For Apple's closed runtimes.
APPLE = Project("Apple", "https://developer.apple.com/bug-reporting/")


def owners(converter: Project | None, runtime: Project | None) -> dict[str, Project | None]:
    """`Runtime.projects`, for a stack whose runtime does the optimising. None is not known."""
    return {"conversion": converter, "optimization": runtime, "execution": runtime}
