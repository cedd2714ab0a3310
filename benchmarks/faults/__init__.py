"""A seeded run of real replicas under crashes, stalls and failing services, judged from outside the bot."""
