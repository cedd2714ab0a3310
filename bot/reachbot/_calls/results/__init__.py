"""What can be done with any tool's result: a file, a chart, or sending it on. Each reads it again through the guard."""
