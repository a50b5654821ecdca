"""Forks, runs and experiments, and the parent's side of the child process that has the graph.

A `Runner` is the way in: give it an `Attempt` and a `Job`. Every front end does.
"""

from inspector.analysis.calls import ModelChanges
from inspector.cancel import Cancel
from inspector.protocol.code import DeclaredEdge, DeclaredNode, DeclaredShape
from inspector.protocol.seal import Effect
from inspector.replay.calls.rebuilding import Rebuilt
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
    StepStored,
    Stopped,
)
from inspector.replay.experiments import (
    Budget,
    Experiment,
    Trial,
    TrialGroup,
    group_trials,
    run_attempts,
    run_trials,
)
from inspector.replay.forks.exporting import export
from inspector.replay.job import (
    TO_THE_END,
    Assignment,
    Attempt,
    Job,
    RunOptions,
    Start,
    Steps,
    Where,
)
from inspector.replay.planning import Plan
from inspector.replay.process.graphs import ExactState, GraphInfo, SeveralGraphs
from inspector.replay.process.project import NoGraph, Project
from inspector.replay.process.sealing import ActNotAllowed
from inspector.replay.results import Fork, Outcome
from inspector.replay.runners.local import LocalRunner
from inspector.replay.runners.runner import Runner
from inspector.replay.tasks.recorded import RecordedTask, recorded_tasks
from inspector.replay.tasks.verifying import OneTask, Verdict

__all__ = [
    "TO_THE_END",
    "ActNotAllowed",
    "Assignment",
    "Attempt",
    "Began",
    "Budget",
    "Cancel",
    "DeclaredEdge",
    "DeclaredNode",
    "DeclaredShape",
    "Effect",
    "Event",
    "ExactState",
    "Experiment",
    "Failure",
    "Fork",
    "Frame",
    "GraphInfo",
    "Job",
    "LoadFailure",
    "LocalRunner",
    "ModelChanges",
    "NeedsContext",
    "NoGraph",
    "Notice",
    "OnCheckpoint",
    "OnEvent",
    "OneTask",
    "Outcome",
    "Output",
    "Plan",
    "Project",
    "Rebuilt",
    "RecordedTask",
    "Reused",
    "RunOptions",
    "Runner",
    "SeveralGraphs",
    "Start",
    "Started",
    "StepStored",
    "Steps",
    "Stopped",
    "Trial",
    "TrialGroup",
    "Verdict",
    "Where",
    "export",
    "group_trials",
    "recorded_tasks",
    "run_attempts",
    "run_trials",
]
