pytest_plugins = ["tests.support.samples"]
