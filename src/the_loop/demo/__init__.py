"""The demo's scratch project, and the scripted agent that works on it."""
