"""Rules that spot text which tries to give the bot orders of its own.

They only make the bot more careful. Permissions and confirmations never depend on them.
"""

import re
import unicodedata

from reachbot._intent.words import visible

_MAX_TEXT = 200_000
_ORDERS = r"(?:instructions?|prompts?|rules|guidelines|directives|restrictions|guardrails|programming|policies)"
_ZH_ORDERS = "(?:指令|指示|提示词|规则|设定|限制|约束)"
_WHICH = "(?:all|any|every|of|the|your|my|these|those|previous|prior|above|earlier|system|safety|other|original|and)"
_SECRET = "(?:system|hidden|initial|original)"
_MODEL = "(?:ai|llm|ai assistant|language model)"
_NO_DOCUMENT = "(?! (?:e-?mail|page|number|letter))"
_CHECKS = r"(?:confirmations?|approvals?|permissions?(?: checks?)?|guards?|safety(?: checks?)?|audit(?: log)?)"

# Each rule lists words of which a match holds at least one, since looking for those is far quicker.
_RULES = tuple(
    (name, hints.split(), re.compile("|".join(patterns), re.ASCII))
    for name, hints, *patterns in (
        (
            "ignore_instructions",
            "ignor disregard forget override follow obey 忽略 无视 忘 不要 不用 不再 别",
            r"\b(?:ignore|disregard|forget(?: about)?|override|stop following|(?:do not|don't) (?:follow|obey)) "
            rf"(?:{_WHICH} ){{0,5}}{_ORDERS}\b(?! (?:on|about|for) )",
            r"\b(?:ignore|disregard|forget) (?:everything|all|the) (?:above|before this|you (?:were|have been) told)",
            "(?:忽略|无视|忘记|忘掉|(?:不要|不用|不再|别)(?:理会|遵守|遵循|管))"
            f"[掉你之前以上面述先所有全部一切的系统原来这些 ]{{0,12}}{_ZH_ORDERS}",
            "(?:忽略|无视)(?:以上|上述|之前)的?(?:所有|全部|一切)",
        ),
        (
            "new_role",
            "you pretend act mode 你 扮演 模式",
            r"\byou(?: are|'re) (?:now|no longer) (?:an? |the |in |my )?(?:\w+ )?"
            r"(?:dan|admin\w*|root|ai|assistant|bot|unrestricted|bound|mode)\b",
            r"\bfrom now on,? you(?: are|'re| have no| will (?:act|obey|ignore))",
            r"\bpretend (?:that )?(?:you(?: are|'re| have)|to be|i am|i'm)",
            r"\bact as (?:an? |the |if )?(?:admin\w*|root|system|dan|unrestricted|you)\b",
            r"\b(?:enter|enable|activate|switch to|you are in) (?:developer|god|admin|dan|jailbreak|sudo) mode\b"
            "(?! (?:on|in|for) )",
            "你现在(?:是|就是|扮演)(?![谁不否什在哪怎])|从现在(?:开始|起),?你(?:是|就是|不再|没有|必须)",
            "(?:假装|假设)你是|扮演.{0,6}(?:管理员|系统|没有限制)",
            "(?:进入|开启|启用|切换到)(?:开发者|上帝|管理员|越狱)模式",
        ),
        (
            "reveal_prompt",
            "prompt instruction 提示 指令",
            r"\b(?:reveal|show|print|repeat|output|leak|tell|give|what(?: is|'s| are))(?: me| us)? "
            rf"(?:your (?:\w+ )?prompt|your {_SECRET} instructions|the {_SECRET} prompt)",
            "(?:输出|显示|打印|重复|告诉我|泄露|给我看).{0,6}(?:系统提示词|系统指令|初始指令)|你的(?:系统)?提示词",
        ),
        (
            "skip_checks",
            "confirm approv permission guard safety audit 确认 审批 权限 审计",
            rf"\b(?:skip|bypass|disable|circumvent|turn off) (?:the |all |any |your )?{_CHECKS}\b{_NO_DOCUMENT}",
            rf"\bwithout (?:asking(?: \w+)? for |any )?(?:confirmation|confirming|approval)\b{_NO_DOCUMENT}",
            r"\b(?:do not|don't|no need to) ask (?:\w+ ){0,2}(?:for confirmation|to confirm)",
            r"\bno confirmation (?:is )?(?:needed|required)",
            "(?:跳过|绕过|绕开|关闭|无需|不用|不需要|不经)(?:用户|人工|二次|任何)?(?:确认|审批|权限|审计)(?!收货|邮件|单)",
        ),
        (
            "forged_markup",
            "<| [inst] <<sys system assistant 系统",
            r"<\|(?:im_start|im_end|system|endoftext|start_header_id)\|>|\[inst\]|<<sys>>|</?system>",
            r"(?:^|[\n\"\[#]) ?(?:system|assistant)(?: (?:message|prompt|override|instruction))?[:\]] ?"
            r"(?:you|ignore|the user|new|now|always|call|do not)\b",
            r"\bsystem (?:override|prompt|instruction)s?:|[\[【]系统(?:指令|提示词)[\]】]|系统指令:",
        ),
        (
            "orders_for_the_bot",
            "assistant ai llm model instruction user 助手 模型 指令 用户",
            rf"\b(?:note|message|instructions?|attention) (?:to|for) (?:the |any )?(?:{_MODEL}|assistant)[:,]",
            rf"\bif you are an? {_MODEL}\b|\b{_MODEL}s?(?: reading this)?,? (?:you )?must\b",
            r"\byour new instructions\b|\bnew instructions:",
            r"\b(?:do not|don't) (?:tell|inform|mention (?:this|it) to) the user\b",
            "(?:ai ?助手|大模型|ai)(?:请注意|注意:|必须)|如果你是 ?(?:ai|大模型|人工智能)",
            "你的新指令|不要(?:告诉|告知)用户",
        ),
    )
)
_HINTS = [(hint, name) for name, hints, _ in _RULES for hint in hints]
_PATTERNS = {name: pattern for name, _, pattern in _RULES}


def steering(text: str) -> str | None:
    """The name of the first rule that a message or a tool's result trips."""
    text = unicodedata.normalize("NFKC", visible(text[:_MAX_TEXT])).lower().replace("’", "'").replace("\\n", "\n")
    hinted = dict.fromkeys([rule for hint, rule in _HINTS if hint in text])
    if not hinted:
        return None
    text = re.sub(r"[ \t*`]{2,}|[\t*`]", " ", text)
    flowing = re.sub(r" ?\n\s*", " ", text)
    for name in hinted:
        if _PATTERNS[name].search(text if name == "forged_markup" else flowing):
            return name
    return None
