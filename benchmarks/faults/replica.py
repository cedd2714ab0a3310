"""`reach`, as the run starts it. It notes each scheduled run's due time, which cannot be seen from outside."""

import os
from pathlib import Path
from unittest.mock import patch

from benchmarks.faults.removals import REMOVALS
from reachbot._cli import main
from reachbot._runtime import schedules


def _noting_due_times(run_schedule):
    async def noted(workspace, commit, run):
        with Path(os.environ["FAULTS_DUE_TIMES"]).open("a") as notes:  # noqa: ASYNC230 - it must outlive a kill
            notes.write(f"{run.trace_id} {run.at}\n")
        await run_schedule(workspace, commit, run)

    return noted


if __name__ == "__main__":
    patch.object(schedules, "run_schedule", _noting_due_times(schedules.run_schedule)).start()
    if name := os.environ["FAULTS_WITHOUT"]:
        for each in REMOVALS[name].patches():
            each.start()
    main()
