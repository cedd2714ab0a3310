"""The arguments of the reports tools, and how people ask for each tool."""

from typing import Annotated, Literal, TypeAlias

from reachbot_domains._wording import argument

_WAYS = {"email": ["e-mail", "mail", "邮件", "邮箱"], "chat": ["dm", "direct message", "聊天", "私信", "私聊"]}

To: TypeAlias = Annotated[
    str,
    argument("recipient", "收件人", "A colleague or a named destination, as the person wrote it.", format="recipient"),
]
Via: TypeAlias = Annotated[
    Literal["email", "chat"] | None,
    argument("way of sending", "发送方式", "Only if the person said how.", **{"x-values": _WAYS}),
]

SALES = (
    "sales last week",
    "show me the sales report",
    "how much did we sell last month",
    "East sales for Q3",
    "what was our revenue this month?",
    "sales by region",
    "how are sales doing",
    "give me yesterday's sales figures",
    "total turnover this year",
    "which region sold the most last quarter",
    "send me the sales numbers for the West",
    "how much did we refund last month",
    "sales summary for the last 7 days",
    "what did we make today",
    "上周的销售额",
    "看一下销售报表",
    "上个月卖了多少",
    "华东第三季度的销售情况",
    "本月营收是多少",
    "各区域的销售数据",
    "最近业绩怎么样",
    "昨天的营业额",
    "今年总销售额",
    "上季度哪个区域卖得最好",
    "上个月一共退了多少款",
    "最近7天销售汇总",
    "查一下西区的业绩",
)
NOT_SALES = (
    "forecast next year's sales",
    "who is the head of sales",
    "report a bug",
    "show my expense report",
    "预测一下明年的销量",
    "销售总监是谁",
    "帮我写周报",
)
SEND = (
    "send last week's sales report to Alice",
    "email the sales report to Bob",
    "send the report to the sales team",
    "mail Carol the East sales for Q3",
    "share this month's sales figures with Dave",
    "forward that report to Alice",
    "send it to Bob",
    "can you get the revenue numbers over to Carol?",
    "send Dave the West report in chat",
    "send a sales report",
    "email me last month's sales",
    "pass the sales summary on to Alice by mail",
    "把上周的销售报表发给陈经理",
    "给小王发一份销售报表",
    "把报表发到销售部",
    "用邮件把华东第三季度的业绩发给陈经理",
    "把本月销售数据分享给小王",
    "把这份报表转发给陈经理",
    "发给小王",
    "发送销售报表",
    "私信把西区的报表发给陈经理",
    "上个月的销售额发我邮箱",
    "麻烦把营收数据发一下给销售部",
    "抄送一份销售汇总给小王",
)
NOT_SEND = (
    "don't send the report to Alice",
    "send Bob a birthday message",
    "did Alice get the report?",
    "send the contract to Carol",
    "先别把报表发给陈经理",
    "给小王发个生日祝福",
    "把合同发给陈经理",
)
EXPORT = (
    "export last month's orders",
    "export the full sales report",
    "download all orders as a spreadsheet",
    "I need an Excel file of Q3 orders",
    "make a sales chart for this year",
    "detailed report with every order in the East",
    "generate the large report",
    "plot sales for the last 30 days",
    "export to xlsx",
    "give me a graph of revenue by region",
    "dump this quarter's orders to Excel",
    "full sales report with a chart",
    "导出上个月的订单",
    "导出完整的销售报表",
    "把所有订单下载成表格",
    "我要第三季度订单的 Excel",
    "画一张今年的销售图表",
    "华东的订单明细报表",
    "生成详细报表",
    "最近30天的销售趋势图",
    "导出 Excel",
    "各区域营收做成柱状图",
    "下载本季度的销售明细",
    "来一份带图表的完整报表",
)
NOT_EXPORT = (
    "import orders from a spreadsheet",
    "export my contacts",
    "draw an org chart",
    "从表格导入订单",
    "导出通讯录",
    "画一张组织架构图",
)
