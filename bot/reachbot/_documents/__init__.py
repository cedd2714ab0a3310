"""Reading folders of documents, and finding the passages that answer a question.

A `Library` holds one `FolderIndex` for each source. That finds files with `folders`, has `parser_process` read them,
cuts them into `passages` and keeps those in a `PassageIndex`. `ranking` searches the indexes that a person may see.
"""
