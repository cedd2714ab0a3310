"""The turns of phrase that steer a conversation, whatever its subject. All are for lower-case, folded text."""

import re
from typing import NamedTuple

from reachbot._intent.words import word_set
from reachbot._types.number_words import read_number

_POLITE = (
    "please|pls|thanks|thank you|thx|ok|okay|oh|ah|actually|sorry|then|now|bot|there|谢 谢|[吧啊呀哈哦嗯啦了的呢请那]"
)
_END = "[ ?!.。~]*$"
_CLAUSE_START = r"(?:^[\s,.*]*|(?<=[,.;:!?\n])\s{0,3})(?:(?:and|but|so|hi|hey|ok|please|btw|also)[ ,]+){0,3}"


def _any_of(english: str, chinese: str, *, opening: str = "") -> re.Pattern[str]:
    """Whole English words or Chinese ones anywhere, or those of `opening` at the start of a clause."""
    first = rf"|{_CLAUSE_START}(?:{opening})\b" if opening else ""
    return re.compile(rf"\b(?:{english})\b|{chinese}{first}", re.ASCII)


def _only(english: str, chinese: str) -> re.Pattern[str]:
    """For `fullmatch` on `words.key` of a message: nothing but these words and courtesies."""
    wanted = "|".join([english, *(" ".join(phrase) for phrase in chinese.split())])
    return re.compile(rf"(?=.{{1,60}}$)(?:(?:{_POLITE}) ){{0,3}}(?:{wanted})(?: (?:{wanted}|{_POLITE})){{0,6}}")


# Whole messages.

YES = _only(
    "yes|y|yeah|yep|yup|sure|ok|okay|right|correct|exactly|do it|go ahead|that s (?:it|right)|please do|confirm(?:ed)?",
    "是 没错 对 好 嗯 行 可以 确认 确定 要",
)
NO = _only("no|n|nope|nah|(?:none|neither)(?: of (?:them|these|those))?|not that|wrong", "不 不是 不对 否 都不是")
NEVER_MIND = _only(
    "(?:no )?(?:never ?mind|nvm|nm|forget (?:it|that|about it)|leave it|skip(?: it)?|don ?t bother|not now)"
    "|no need|stop|abort",
    "算了 不用 不必 没事 当我没说 先不用 先这样 不弄 先算了 还是算了 不需要",
)
CALL_OFF = _only(
    "cancel(?: that)?|quit|exit|undo(?: it| that)?|wait|(?:no )?don ?t(?: do it| do that)?", "取消 不要 退出 等等 别"
)
GREETING = _only(
    "hi|hello|hey|yo|hiya|good (?:morning|afternoon|evening)|morning|who are you|what are you|how are you"
    "|what (?:can|do) you do|what can you help (?:me )?with|can you help(?: me)?"
    "|i need help|help me|(?:are )?you there",
    "你好 您好 嗨 哈喽 早 早上好 下午好 晚上好 在吗 在不在 你是谁"
    " 你能做什么 你会什么 你能干什么 你能干嘛 你会做什么 你能帮我做什么",
)
THANKS = _only(
    "(?:many )?thanks(?: a lot| so much)?|thank you(?: very much| so much)?|thx|ty|cheers|great|perfect|cool|nice"
    "|got it|awesome|bye|goodbye|that s all",
    "谢谢 谢谢你 多谢 谢了 感谢 辛苦 收到 明白 知道了 太好了 再见 好的谢谢",
)
NEXT_PAGE = _only(
    r"(?:(?:show|give|see|load)(?: me)? )?(?:the |some )?(?:more|next|rest)(?: page| ones| results| \d+)?"
    "|continue|go on|keep going|any more|what else",
    "下一页 下页 更多 继续 还有吗 还有 翻页 再来 看下一页 显示更多 再看看 后面",
)
PREVIOUS_PAGE = _only("(?:the )?(?:previous|prev)(?: page)?|(?:go )?back", "上一页 上页 前一页")
AGAIN = _only(
    "(?:try |check |show |do )?(?:it |that )?again|refresh|retry|and now",
    "再试一次 再查一次 再查一下 刷新 重试 再来一次",
)

# What keeps words about an action from being a request for it.

NEGATION = _any_of(
    "(?<!why )(?:(?:do|does|did|should|must|wo|ca|is|are|was|has|have)n'?t(?! (?:forget|you|mind))|not)|never|cannot"
    "|without|except|excluding|other than|instead of|rather than|hold off|avoid|refrain|refuse to"
    "|(?:(?<=one )|(?<=body )|(?<=thing )|(?<=all ))but(?= ¤)"
    r"|stop(?= [a-z]+ing)|no(?= [a-z])(?! longer| i\b| the\b)",
    "(?P<asked>.)不(?P=asked)|不要(?!了|啦|忘)|不需要(?!了)|不想(?!要)|(?<![分特区类级个告识性])别(?!的|人|忘)"
    "|未(?!来)|非(?=¤)|无法|先不|暂不|暂时不|请勿|禁止|无需|除了|排除|不(?![要想对好了小行错过知清可需])"
    f"|(?<![了有])没有?(?![有了]|{_END})",
)
"""What follows, to the end of the clause, is not wanted."""
REFUSAL = _any_of(
    "don'?t|do not|never|hold off|avoid|refrain|(?:should|must)(?:n'?t| not)|not to|rather not|let'?s not|stop"
    "|no(?= [a-z])|won'?t",
    "别|无需|不[要用必想准许该应能]|不需要|先不|暂不|暂时不|请勿|禁止|不.{1,4}了",
)
"""A negation that gives an order, where others only describe."""
REFUSAL_AFTER = _any_of("not needed|not necessary|unnecessary|can wait|forget it", f"(?:不用|不必|算)了|不了{_END}")
WANTING = _any_of("(?:want|need|like) (?:it|them|the|this|that)", "想买|想要")
SUPPOSING = _any_of(
    "if(?! (?:you (?:can|could|would|don'?t mind|have|get)|possible|that'?s ok))|unless|suppose|supposing|assuming"
    "|whether|hypothetically|in case|as long as|provided|maybe|perhaps|might|thinking|considering|threaten(?:s|ed|ing)"
    "|wondering(?! if you)|(?:once|after|until|when) (?:it|the|they|we|i|he|she)|later|tonight|remind me"
    "|(?<!at )once (?!more|again)[a-z¤]+ +[a-z]+s|before (?:you|i|we)",
    "如果|假如|要是|假设|假使|万一|若|(?<!方便)(?<!可以)的话|除非|一旦|也许|可能|考虑|等.{1,12}再|以后再|稍后|回头"
    "|(?:¤ *¤ *|[没未][^,。 了]{1,4})就",
)
ASKS_FOR_IT = _any_of(
    r"(?:can|could|would|will) (?:you|u|ya|someone|somebody)(?!.* (?:tell|explain|know|check|confirm|see|find|say)\b)"
    "|(?:can|could) (?:i|we) (?:please )?(?:get|have)|how about|why don'?t you",
    f"(?:帮|麻烦)(?!.*(?:[看查问]|确认|是否|有没有|[了过][吗么没]))|(?:好|行|可以)[吗么不]{_END}",
)
"""A request, though it may be put as a question."""
ASKS_WHAT_HAPPENED = _any_of(
    r"(?:already|status|failed|(?:has|have|had) (?:\S+ +)?been|yet)(?![^?]*[,.;] )"
    r"|(?:was|were|got|i|we) [a-z]+ed(?!.*(?:[,.;] |\b(?:so|to|please)\b))",
    "[了过][吗么嘛没]|有没有|是否已|是不是(?:已|.*了)|为什么|怎么还|[谁哪啥]|什么时候|多少|进度|状态|失败|已(?!.*,)",
    opening="(?:has|have (?:we|you|they|i)|had|was|were|did|is(?! it (?:possible|ok|too))|are)(?:n'?t)?"
    "|[a-z]{3,}ed(?= [a-z]+s\\W*$)|whos?|when(?! you)|wheres?|why|how (?:much|many)|what(?:'?s| is| happened)",
)
ASKS_ABOUT_DOING = _any_of(
    "how (?:to|do|can)|what happens|policy|explain|possible to|able to|eligible|allowed|(?:want|like|need) to know",
    "怎么|怎样|如何|咋|是否|是不是|要不要|该不该|需不需要|会不会|什么|多久|几天|流程|政策|规则"
    f"|[吗么]{_END}|(?:能不能|可不可以|能否|可否)(?!.*[把给])",
    opening="how|what|which|can|could|may|should|shall|do (?:i|we|you|they)|would(?! like| love)|will|must|am|does|is",
)
ASKS_TO_SEE = _any_of(
    r"where|wheres|when|status|updates? (?:on|for|about)|news|eta|progress|look(?:ing)?|check|see|show|find|pull up"
    "|track(?:ing)?|details?|info|happen(?:ed|ing)|going on|how (?:much|many)|who",
    "[查看瞅哪啥谁]|多少|状态|情况|进[度展]|消息|详情|怎么样|咋样|什么时候|[了过][吗么嘛没]",
    opening="has|have|is|was|did|what|whats",
)
CHANGING = re.compile(
    rf"(?:{_CLAUSE_START}|\b(?:you|u|pls|please|and|then|to) )(?:delete|remove|cancel|refund|change|edit|modify|add|set"
    r"|update(?! me| on| for| about|s?\W*$)|mark|assign|move|merge|split|close|reopen|undo|restore|send(?! me)|resend"
    r"|pay|restart|transfer|rename|archive|escalate"
    r"|create|reroute|redirect|expedite|approve|reject|hold)\b|修改|改[一下成为到个]|删|新建|恢复|标记|转给|加急(?!的)|补开",
    re.ASCII,
)
"""An order to change something, which no read fulfils."""
STORY = _any_of(
    "(?:but|then) .{0,30}(?:changed (?:his|her|their|my) minds?|decided (?:not|against)|keep(?:ing)? (?:it|the))"
    r"|ask(?:ed|ing) about|tried to|(?:was|were) (?:going|about) to|almost|nearly|not sure|probably"
    "|(?:ask|tell) (?!me|us|you)[a-z¤]+ +to|(?:thanks|thank you) for [a-z]+ing|went through|got(?= ¤ +back)|jk|kidding"
    r"|(?:ll|will) (?!you|not|need|have|be)[a-z]+(?= (?:[a-z]+ )?(?:¤|it\b))",
    "(?:本来|原本|原来).*(?:后来|现在|但|又)|(?:后来|但)又?.{0,6}(?:改主意|反悔)|差点|再确认|再想想|不确定|我自己来"
    f"|[让叫]¤ *[去来帮]|成功了?{_END}|谢.{{0,8}}了 ?¤|开玩笑",
)
"""Tells of a write that is done, was wanted once, is still in doubt, or is somebody else's to do."""
PLEASE_DO = re.compile(r"\b(?:please|pls|kindly) ([a-z]+)", re.ASCII)
A_PART = _any_of(
    r"(?:\w+ )?(?:items?|lines?|products?|part)(?= (?:from|of|on|in) (?:order )?¤)", "其中的?一|[里中]的一."
)
UNDOES = re.compile(
    r"\b(?:cancel|void|revoke|withdraw|reverse|undo|stop|abort) (?:the|that|this|my|our) (?:¤ +)?([a-z]+)"
    r"(?: (?:of|for|on) (?:\w+ )?¤)?|(?:撤[销回]|取消|作废) ?(?:¤ *的|这[个笔次]|刚才的)?([\u4e00-\u9fff]{2})"
    r"|¤ *的([\u4e00-\u9fff]{2})(?:撤|取消|作废)"
)
"""Takes something back. The last group that matched is that thing."""
ON_A_VALUE = re.compile("([a-z]+) ¤")
"""For `match`: a word that stands where the verb of an order would."""
AND_TELL = re.compile(
    r"(?<=\band )(?:then )?(?:tell|notify|e-?mail|inform|let) (?!me\b|us\b)[^,.;]*"
    "|(?<=[并后便再])(?:通知|告诉)(?!我)[^,。]*"
)
BEFORE_THAT = _only(
    "(?:and |(?:and )?(?:what|how) about )?the (?:day|week|month|quarter|year|one) before(?: that)?",
    "再往前 再之前 前一天 前一周 前一个月 前一年",
)
TO_COME = re.compile("(?:tomorrow|[明后]天)(?!'|的)")
AT_A_TIME = _any_of(
    r"at \d\d?(?::\d\d ?(?:[ap]m)?| ?[ap]m)|at noon|at midnight", r"\d\d?点(?:钟|半)?(?=[再把帮给重取退])"
)
SENDS = _any_of(r"send|e-?mail|mail|dm|to|with|cc", "[发给送传抄享寄]")
GONE_BY = _any_of("today|yesterday|last|ago", "[今昨前上]")
"""A period that cannot be when to do something."""

# What a read that only filters may not answer.

RESHAPES = _any_of(
    r"(?:by|per|each|every|which) (?:day|week|month|quarter|year)|per [a-z]+|than|why|sort(?:ed)?|[a-z]+est first"
    r"|the first(?= [a-z])|(?<=sales )(?:up|down)|(?<=\w )but(?= the ¤)|be(?= ¤)|will(?! you)",
    "(?:按|每个?|哪个)[^个 ¤]|[同环]比|排序|为什么|为啥|[涨跌]|(?:[要能]|可以)(?=¤ *的?[订单])",
)
"""Asks for a grouping, an order, a comparison, a cause or a forecast."""
OPENING = re.compile(
    r"^[ ,!]*(?:i (?:want|need)\b|(?:can|could) (?:i|we) (?:see|get|have)\b|我?[想要](?!¤)|那么?(?![个些天¤]))?"
)
SHIFTS_THE_SENSE = _any_of(
    "i|my|your|he|she|his|her|they|their|will|would|can|could|need|that|this|it|(?:to|by)(?= ¤)"
    "|how (?:to|do)|what is an?",
    "(?<![给诉])我(?!们)|[你他她能要那]|可以|这个|^ *(?:如何|怎么|怎样|到)|[出载]了[吗没]",
)
"""Past the `OPENING`, these may say whose things are meant, or which, or that they are yet to be."""
ASKS = re.compile(r"\?|[吗呢没]$|^(?:how|which|why|tell me)\b")

# The joints of a message.

PAUSE = re.compile(r"[,;!?\n。]|[.:] | - ")
ASIDE = _any_of(
    "so (?:that|i|we)|because|since i|for (?:my|our)|(?:wants?|needs?) to (?:know|see)", f"{PAUSE.pattern}|因为"
)
"""Parts a request from the reasons for it."""
CLAUSE_END = _any_of("but|just|only|instead|so|please", r"[,.;:!?\n。、]| - |而是|只|但")
NEXT_REQUEST = _any_of("and|then|also|plus", r"[,;?\n。]|\. |然后|并且?|顺便|另外|同时|接着|再")
DICTATION = re.compile(r"(?<!\d):|\b(?:about|saying|titled|called) |内容是|标题是")
"""What stands between a request and its free text."""
LOOSE_DICTATION = re.compile("( (?:that|for) |, ?)")
AFTER_A_PHRASE = re.compile("( (?:that|for|to) |, ?)")
AFTER_A_VERB = re.compile(r"( that |, ?| (?=\S+ \S)(?!it |this )|(?<![a-z]))")
ADD_TO_LIST = re.compile(r"(?:add|put) (.+) (?:to|on|in) (?:my|the|our) ")
SEARCH_FOR = re.compile(r"(?:search|look|check)\b.*?( for )")
CLOSING = re.compile(r"[ ,]*(?:\b(?:please|pls|thanks|thank you)|谢谢)?[?.!。]*$")
MAKING_WORDS = word_set("add create new make open raise file log save take write submit start")
MAKING = re.compile(rf"(?:{'|'.join(sorted(MAKING_WORDS))})\b")
STATEMENT = re.compile(r"\b(?:is|are|was|were|has|got|[a-z]{3,}ed)\b")
DECLARES = re.compile(r"(?:i|we|my|our|the|it|this)\b(?!.*(?:\?|\b(?:want|need|like|wonder|please|pls)))")
"""For `match`: the message only tells how things are."""
ASKS_TO_READ = re.compile(r"(?:show|find|list|view|read|search|see)\b|查[看询一]|看")
_PREFACE = re.compile(
    r"(?:\s*(?:(?:hi|hey|hello|ok|okay|please|pls|kindly|just|now|(?:can|could|would|will) (?:you|u)"
    r"|i(?: want| need| would like|'?d like) to)\b|麻烦你?|请(?=帮)|帮我|帮忙|给我|我[想要]|你好)[ ,!]*)*\s*"
)
COURTESY = _any_of(
    "(?:can|could|would|will) (?:you|u)(?: mind)?|i(?: would|'?d) like (?:you )?to|go ahead and|don'?t forget to"
    "|if (?:you can|possible)|when you (?:get|have) a (?:chance|moment|minute|sec)|please|pls|plz|kindly|asap"
    "|actually|btw|um+|uh+|may i|and let (?:me|us) know"
    "|(?:for me|thanks(?: a lot)?|thank you|thx)(?= *$|[,.?!])"
    "|^(?:hi|hey|hello|good (?:morning|afternoon)|ok|okay)(?: there)?",
    "麻烦你?|请问|能(?=帮)|(?<![申邀])请(?![假求客])|帮我|帮忙|一下|谢谢|[你您]好|那就|[吧呀啊哈哦]"
    "|有空的?时候|(?:方便|可以)的话",
)
"""Left out before a text is scored."""

# Pointing back.

CORRECTION = _any_of(
    "^(?:no|not|nope|sorry|oops|actually|wait)|meant?|instead|make (?:it|that)|rather|wrong|should be"
    "|change (?:it|that) to",
    "不是|不对|错了|改成|改为|换成|应该是|我是说|说的是|我说的",
)
LEANS_BACK = _any_of("and|about|only|just|instead|same|now|meant?|no", "那|呢|只|换|改|不是|不对")
GOES_ON = re.compile(r"(?:and|what about|how about)\b|那|.*呢[ ?]*$")
"""For `match`: the message adds to the one before."""
WHAT_ABOUT = re.compile(
    r"(?:那么?)?([\u4e00-\u9fff]{2,20}?)的?呢\??"
    r"|(?:(?:and )?(?:what|how) about|and) (?:(?:for|in|from|the) )?([a-z-]+(?: [a-z-]+){0,2})\??"
)
LIKEWISE = _any_of("too|also|as well|same|likewise", "也|同样|一样")
THE_OTHER = _any_of("the other|other one", "另一|另外一|另外那")
THEM = _any_of("them|both|these|those|each", "它们|都|这两|那两|这几|这些|俩")
PRONOUN = _any_of("it|that|this|them|these|those|same", "它|这|那|该|刚才|上面")
THAT = re.compile(r"\b(?:this|that|the same) |[这那同]一?[个家位]|该")
WONDERS = _any_of("when|where|who|updates?|status|news|eta", "哪|什么时候|[了过][吗没]")
ORDERING_WORDS = word_set("first next 先")
MANY = _any_of("all|every|list|how many", "所有|全部|哪些|多少[个张]")
SOMEONE = _any_of("him|her|them", "他|她")
SOMETHING_ELSE = _any_of(
    "another|different|all|every|everything|others?|something"
    "|(?:an|some|my|his|her|their)(?! [a-z]+ (?:on|for|of|to) (?:it|th))",
    "另一|别的|其他|其它|所有|全部(?!退)|(?<![这那])(?:[一几]个|一[笔单])|我的",
)
LOOKING_WORDS = word_set("show check what how 看 看看 查 只看 怎么样 如何 多少")
FOLLOW_UP_WORDS = LOOKING_WORDS | word_set("""
    only instead no nope not meant mean actually oops wait make rather wrong should change too also as same likewise
    with from by but try other last ones
    再 只 只要 换 换成 改 改成 改为 成 不是 不对 错了 应该 说 我说
    也 同样 一样 另 一 另一 另外 第 最后 单 其中 里 给 还是
""")
POINTING_WORDS = word_set("""
    yes yeah sure use both them all each here first second third fourth fifth last latter former again yet
    就 就是 用 都 两个 对 全部 它 它们 第 一 二 三 四 五 最后 刚才 上面
""")

_ORDINALS = ("first", "second", "third", "fourth", "fifth")
_POSITION = _any_of(
    f"(?:(?P<word>{'|'.join(_ORDINALS)})|(?P<digit>[1-5])(?:st|nd|rd|th))(?! (?:quarter|half|of all)|,)"
    "|(?P<last>last one|latter|the last$)|former",
    "第 ?(?P<chinese>[一二三四五1-5]) ?(?:[个条单项笔]|$)|(?P<final>最后[一那][个条单笔]|后者)|前者",
)
_NUMBERED = re.compile("(?:(?:number|option|no|选) )?([1-9]|one|two|three|four|five|[一二三四五])(?: please| 号| 吧)?")


class Position(NamedTuple):
    span: tuple[int, int]
    place: int


def position(text: str) -> Position | None:
    """Where a text says "the second one" or "最后一个", and the index that it means."""
    match = _POSITION.search(text)
    if not match:
        return None
    if match["word"]:
        return Position(match.span(), _ORDINALS.index(match["word"]))
    number = 0 if match["last"] or match["final"] else read_number(match["digit"] or match["chinese"] or "1")
    return Position(match.span(), number - 1)


def unprefaced(text: str) -> str:
    """The text from where its request begins, after "hi, could you please"."""
    return _PREFACE.sub("", text, count=1)


def numbered(reply: str) -> int | None:
    """The index that a reply such as "2" picks."""
    match = _NUMBERED.fullmatch(reply)
    return read_number(match[1]) - 1 if match else None


def negated(text: str) -> list[tuple[int, int]]:
    """From each negation to the end of its clause."""
    ends = ((match, CLAUSE_END.search(text, match.end() + 1)) for match in NEGATION.finditer(text))
    return [(match.start(), end.start() if end else len(text)) for match, end in ends if not match["asked"]]
