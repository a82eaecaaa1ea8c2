"""the-loop, and optionally its peer, as whole processes under the same load. See docs/benchmarks.md."""
