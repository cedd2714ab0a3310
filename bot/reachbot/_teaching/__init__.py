"""Examples that admins add from the console: where they are kept, and the matcher that has learnt them."""
