"""Speed and memory, measured on real server processes. docs/performance.md has the figures."""
