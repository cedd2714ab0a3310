"""Results as Markdown tables."""


def table(heading, rows):
    for row in (heading, ["---"] * len(heading), *rows):
        print("|", " | ".join(map(str, row)), "|", flush=True)
    print()


def target(text, met):
    print(f"{'met   ' if met else 'MISSED'} {text}")
    return met
