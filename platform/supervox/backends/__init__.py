"""The back ends, one to a file. Each enrols models and compares them with tests, and registers itself."""
