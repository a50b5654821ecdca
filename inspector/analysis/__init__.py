"""Functions over history: diff, blame, search, expressions, problems, costs."""
