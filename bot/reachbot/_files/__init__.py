"""Reading the lists that people send.

`sheets.read_sheet` is the way in. `text_rows` and `workbooks` turn bytes into rows, `headings` finds where the table
starts, and `amounts` reads a column of sums.
"""
