"""Requests that outlive their turn. `lifecycle` has their states; the other modules are the events that move them."""
