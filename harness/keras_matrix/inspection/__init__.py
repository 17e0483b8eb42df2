"""Looks at a user's model without running any of it. docs/model-files.md says what is accepted."""

from .blocking import NOT_GIVEN, UNREADABLE, blockers
from .describing import inspect_model
from .guards import check_link
from .isolation import sharing_a_child
from .members import Members, members_of
from .model_file import Blocker, CustomObject, ModelFile
from .one_reading import CopyFolder, copy_companion
from .staging import stage, stage_for_saver

__all__ = [
    "NOT_GIVEN",
    "UNREADABLE",
    "Blocker",
    "CopyFolder",
    "CustomObject",
    "Members",
    "ModelFile",
    "blockers",
    "check_link",
    "copy_companion",
    "inspect_model",
    "members_of",
    "sharing_a_child",
    "stage",
    "stage_for_saver",
]
