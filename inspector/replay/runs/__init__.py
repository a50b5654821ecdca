"""Running a graph on, or one recorded task again."""
