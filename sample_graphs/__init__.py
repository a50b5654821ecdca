"""Small LangGraph programs: the demo and the fixtures of the tests."""
