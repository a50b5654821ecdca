"""A run as one file for someone who has no Python: a page, or a short report for a tracker."""

from inspector.page.finding import Section
from inspector.page.saving import is_page, save

__all__ = ["Section", "is_page", "save"]
