"""The people who come from a company's directory, and what else is stored about who is who.

`records` are their shapes, `stored` is each replica's copy of them, and `edit` and `sync` work out changes.
`_guard.directory` joins the copy to the config and answers every question, and `_calls.people` commits changes.
"""
