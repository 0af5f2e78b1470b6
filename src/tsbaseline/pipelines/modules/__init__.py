"""The built-in modules. Each is imported only when a pipeline uses it."""
