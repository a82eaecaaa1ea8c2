"""Graphs, artifacts, phase selection and the check report. Pure."""
