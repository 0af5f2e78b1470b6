"""The settings of `tsbaseline.toml`."""
