"""The long-running process: it puts the engine and the adapters together."""
