"""From a proposed call to a decided one: cards, clicks and approvals."""
