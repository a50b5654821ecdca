"""A time-travel debugger for LangGraph checkpoint databases."""
