"""What the console shows and does, apart from its pages. The command line shares some of it."""
