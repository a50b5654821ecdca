"""Forks, and the parent's side of the child process that runs the user's graph.

`Replayer` is the way in. The commands, the screen and `inspector.api` all use it.
"""

from inspector.analysis.calls import ModelChanges
from inspector.protocol.code import DeclaredEdge, DeclaredNode, DeclaredShape
from inspector.replay.calls.rebuilding import Rebuilt
from inspector.replay.cancel import Cancel
from inspector.replay.events import (
    Began,
    Event,
    Failure,
    Frame,
    LoadFailure,
    NeedsContext,
    Notice,
    OnCheckpoint,
    OnEvent,
    Output,
    Reused,
    Started,
    Stopped,
    Stored,
)
from inspector.replay.forks.exporting import export
from inspector.replay.planning import Plan
from inspector.replay.process.graphs import ExactState, GraphInfo
from inspector.replay.process.project import NoGraph, Project
from inspector.replay.replayer import Replayer
from inspector.replay.requests import Assignment, RunOptions, Start, Variant, Where
from inspector.replay.runs.recorded import RecordedTask, recorded_tasks
from inspector.replay.runs.run import Outcome
from inspector.replay.runs.starting import Fork
from inspector.replay.runs.trials import Experiment, Group, Trial, group_trials
from inspector.replay.runs.verifying import Verdict

__all__ = [
    "Assignment",
    "Began",
    "Cancel",
    "DeclaredEdge",
    "DeclaredNode",
    "DeclaredShape",
    "Event",
    "ExactState",
    "Experiment",
    "Failure",
    "Fork",
    "Frame",
    "GraphInfo",
    "Group",
    "LoadFailure",
    "ModelChanges",
    "NeedsContext",
    "NoGraph",
    "Notice",
    "OnCheckpoint",
    "OnEvent",
    "Outcome",
    "Output",
    "Plan",
    "Project",
    "Rebuilt",
    "RecordedTask",
    "Replayer",
    "Reused",
    "RunOptions",
    "Start",
    "Started",
    "Stopped",
    "Stored",
    "Trial",
    "Variant",
    "Verdict",
    "Where",
    "export",
    "group_trials",
    "recorded_tasks",
]
