"""Forms drawn from a tool's schema: for a request that lacks several arguments, and for the Edit button."""
