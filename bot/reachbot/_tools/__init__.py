"""Tools: how they are declared, found, checked and worded."""
