"""A turn that a model answers: its prompt, its budget and its tool loop."""
