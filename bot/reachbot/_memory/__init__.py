"""What the bot remembers: a session, and what lasts beyond it."""
