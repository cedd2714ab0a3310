"""What a team would assemble instead. They run in an environment of their own: see requirements.txt."""
