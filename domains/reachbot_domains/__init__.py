"""The business areas that ship with Agent-Reach, one package each."""
