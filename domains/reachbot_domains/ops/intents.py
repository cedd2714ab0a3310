"""The arguments of the ops tools, and how people ask for each tool."""

from typing import Annotated, Any, TypeAlias

from pydantic import Field

from reachbot_domains._wording import argument
from reachbot_domains.ops.settings import OpsSettings

USUAL_KEYWORDS = {
    "error": ["errors", "错误", "报错"],
    "warn": ["warning", "warnings", "警告"],
    "timeout": ["timeouts", "超时"],
}

_SERVICE = argument("service", "服务", "The service's name.")
ServiceName: TypeAlias = Annotated[str, _SERVICE]
ServiceFilter: TypeAlias = Annotated[str | None, _SERVICE]
LogFilter: TypeAlias = Annotated[str | None, argument("log", "日志", "Only this log.")]
Keyword: TypeAlias = Annotated[
    str,
    Field(min_length=1, max_length=200),
    argument("keyword", "关键词", "Plain text to find, in any case.", **{"x-values": USUAL_KEYWORDS}),
]


def tailor(settings: OpsSettings, _: None) -> dict[str, dict[str, Any] | None]:
    aliases = {name: list(service.aliases) for name, service in settings.services.items()}
    return {
        "service": {"enum": list(aliases), "x-values": aliases} if aliases else None,
        "log": {"enum": list(settings.logs)} if len(settings.logs) > 1 else None,
    }


STATUS = (
    "system status",
    "is the printer up?",
    "are all services healthy",
    "check the servers",
    "is anything down right now",
    "how is the CPU doing",
    "memory usage",
    "run a health check",
    "is the website working",
    "what's the state of the printer service",
    "how loaded is the server",
    "show service health",
    "printer health",
    "is everything running",
    "are there any outages now",
    "are the servers ok",
    "is the printer broken",
    "why is the printer offline",
    "is the printer service alive",
    "how much disk space is left",
    "any problems with the system",
    "系统状态",
    "打印机还正常吗",
    "所有服务都正常吗",
    "检查一下服务器",
    "现在有服务挂了吗",
    "CPU 使用率多少",
    "内存占用情况",
    "做个健康检查",
    "网站还能访问吗",
    "看下打印服务的运行状态",
    "服务器负载高不高",
    "查看服务状态",
    "打印机挂了吗",
    "打印机现在能用吗",
    "服务器怎么样",
    "系统有没有故障",
    "是不是有服务宕机了",
    "打印服务在线吗",
    "磁盘还剩多少",
    "系统有问题吗",
)
NOT_STATUS = (
    "how are you",
    "set my status to away",
    "add more memory to the server",
    "buy ink for the printer",
    "你好吗",
    "给服务器扩容",
    "项目进展如何",
    "打印机没纸了谁去买",
)
LOGS = (
    "search the logs for errors",
    'find "out of memory" in the logs',
    "any warnings in the log?",
    "grep the logs for timeout",
    "show recent errors",
    "check the logs",
    'do the logs mention "payment"',
    "look for exceptions in the log file",
    "what do the logs say",
    "log lines with timeouts",
    "search the application log",
    "were any errors logged",
    "show warnings",
    "any timeouts?",
    'search logs for "printer"',
    'grep "payment"',
    "error logs",
    "在日志里搜一下错误",
    "日志里找“out of memory”",
    "日志有警告吗",
    "查一下超时的日志",
    "最近有什么报错",
    "查日志",
    "日志里有没有“payment”",
    "看看日志里的异常",
    "搜索日志",
    "翻一下错误日志",
    "按关键词查应用日志",
    "日志里都记了什么",
    "日志搜“payment”",
    "有没有警告",
    "报错日志",
)
NOT_LOGS = ("delete the logs", "I can't log in", "log my hours", "清空日志", "我登录不上", "帮我写工作日志")
RESTART = (
    "restart the printer",
    "restart the service",
    "restart it",
    "reboot the printer",
    "bounce the printer service",
    "the printer is stuck, restart it",
    "bring the printer back up",
    "please restart printer",
    "can you relaunch the service?",
    "turn the printer off and on again",
    "start the printer again",
    "I need a service restarted",
    "printer restart",
    "the printer froze, reboot it",
    "power cycle the printer",
    "give the printer a restart",
    "重启打印机",
    "重启服务",
    "重启一下",
    "把打印服务重启一下",
    "打印机卡住了，重启它",
    "重新启动打印服务",
    "把服务拉起来",
    "麻烦重启下打印机",
    "服务挂了，帮我重启",
    "让打印服务重新跑起来",
    "我要重启一个服务",
    "打印机需要重启",
    "打印机重开一下",
    "重启它",
)
NOT_RESTART = (
    "don't restart the printer",
    "when was the printer last restarted",
    "shut the printer down",
    "restart our conversation",
    "先别重启打印机",
    "打印机上次是什么时候重启的",
    "关掉打印服务",
)
PATROL = (
    "patrol the services",
    "run the patrol",
    "watch the services",
    "monitor the servers and tell me about changes",
    "keep an eye on the systems",
    "alert me if a service goes down",
    "tell me when something breaks",
    "has any service changed since the last patrol",
    "start monitoring",
    "do an ops patrol",
    "notify me of outages",
    "report changes in service health",
    "let me know when a service fails",
    "keep watch over the servers",
    "巡检服务",
    "跑一次巡检",
    "帮我盯着服务",
    "监控服务器，有变化告诉我",
    "留意一下系统",
    "服务挂了就提醒我",
    "出故障时通知我",
    "上次巡检之后有变化吗",
    "开始监控",
    "运维巡检",
    "有宕机就告警",
    "服务状态有变化时汇报",
    "盯一下各服务",
    "巡检",
)
NOT_PATROL = ("stop monitoring", "I need a new monitor", "watch a video", "停止巡检", "我想换个显示器", "保安几点巡逻")
