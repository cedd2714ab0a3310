"""Running a tool: its context, the executor and its breaker, and how it ended."""
