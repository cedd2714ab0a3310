"""Prompts for the model, and what the bot itself says in English and Chinese."""
