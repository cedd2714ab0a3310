"""Several writes on one card.

`judging` applies the guard to each and to the whole, `content` words the card, and `proposing` stores it. After the
click, `running` checks it all again and hands each item to the runner, which asks `items` whether it may still run.
"""
