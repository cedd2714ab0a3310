"""A reply's parts, how a result becomes them, and how they reach a chat or an inbox."""
