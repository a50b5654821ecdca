"""The Debug Adapter Protocol, translated to and from a debugger session."""
