"""The shapes that every layer shares."""
