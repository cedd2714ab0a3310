"""One turn: from a stored message to its replies, in one commit."""
