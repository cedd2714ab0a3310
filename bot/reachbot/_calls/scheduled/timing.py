"""When a schedule runs."""

import re
from datetime import datetime, timezone
from zoneinfo import ZoneInfo

from pydantic import BaseModel

from reachbot._types.phrases import plain
from reachbot._types.text import Language

_SHAPES = {
    "minutes": r"\*/(?P<count>\d+) \* \* \* \*",
    "hourly": r"0 \* \* \* \*",
    "hours": r"0 \*/(?P<count>\d+) \* \* \*",
    "daily": r"\d+ \d+ \* \* \*",
    "weekdays": r"\d+ \d+ \* \* 1,2,3,4,5",
    "weekly": r"\d+ \d+ \* \* (?P<weekdays>[0-6](?:,[0-6])*)",
    "monthly": r"\d+ \d+ (?P<count>\d+) \* \*",
    "month_end": r"\d+ \d+ L \* \*",
}


class Timing(BaseModel, frozen=True):
    cron: str | None = None
    every: float | None = None
    zone: str

    def after(self, moment: float) -> float:
        """The first run later than `moment`.

        A time of day that the clocks skip comes an hour late, and one that they repeat counts only the first time.
        """
        if self.cron is None:
            return moment + (self.every or 0)
        from croniter import croniter

        zone = ZoneInfo(self.zone)
        local = datetime.fromtimestamp(moment, zone)
        every_hour = self.cron == "@hourly" or self.cron.split()[1:2] == ["*"]
        if every_hour:
            # It goes on through a repeated hour, so it is counted on a clock that does not change.
            steady = local.astimezone(timezone(local.utcoffset() or local - local))
            if (due := float(croniter(self.cron, steady).get_next(float))) - moment <= 3600:
                return due
        wall_clock = croniter(self.cron, local.replace(tzinfo=None, fold=0))
        while (due := float(wall_clock.get_next(datetime).replace(tzinfo=zone).timestamp())) <= moment:
            pass
        return due

    @property
    def shape(self) -> str | None:
        return next((shape for shape, pattern in _SHAPES.items() if re.fullmatch(pattern, self.cron or "")), None)

    def words(self, language: Language) -> str:
        if self.cron is None:
            seconds = self.every or 0
            unit, count = ("seconds", seconds) if seconds % 60 else ("minutes", seconds / 60)
            return plain(f"schedules.when_{unit}", language, count=f"{count:g}")
        for shape, pattern in _SHAPES.items():
            if match := re.fullmatch(pattern, self.cron):
                parts, (minute, hour, *_) = match.groupdict(), self.cron.split()
                names = plain("schedules.weekday_names", language).split("|")
                days = [names[int(day)] for day in parts.get("weekdays", "").split(",") if day]
                return plain(
                    f"schedules.when_{shape}",
                    language,
                    time=f"{hour:0>2}:{minute:0>2}",
                    count=parts.get("count"),
                    days=plain("schedules.separator", language).join(days),
                )
        return f"cron {self.cron}"

    def shown(self, moment: float) -> str:
        return f"{datetime.fromtimestamp(moment, ZoneInfo(self.zone)):%Y-%m-%d %H:%M} {self.zone}"
