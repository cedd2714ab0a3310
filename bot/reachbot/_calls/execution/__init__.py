"""Running one tool: the executor, its breaker, and the result that it checks."""
