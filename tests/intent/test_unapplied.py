"""Nothing that was asked is dropped in silence."""

import random

import pytest

from tests.intent.chat import A, Chat, tool

REQUESTS = {
    "en": [
        *(
            f"where is {A}",
            f"cancel {A}",
            f"refund 50 on {A}",
            f"refund {A}",
            "list pending orders",
            "sales last month",
        ),
        *(
            "orders in the East",
            "export last week's orders",
            "send last month's sales report to Bob",
            "restart the printer",
        ),
        *("is the printer up", "how many orders shipped this week", "cancel an order"),
    ],
    "zh": [
        *(
            f"查一下{A}",
            f"取消{A}",
            f"给{A}退款50元",
            f"{A}退款",
            "列出待发货的订单",
            "上个月的销售额",
            "导出上周的订单",
        ),
        *("把上个月的销售报表发给小王", "重启打印机"),
    ],
}
NAMES = ("Zorblax", "QUICK-Stop", "Nordwind Traders", "Königlich Essen", "Carol", "7UP", "O'Leary")
VERBS = ("archive", "flag", "duplicate", "escalate", "annotate", "translate", "shred")


def qualifiers(language, request, rng):
    """Words to add to a request, with a place for it, and the part of them that must be applied or named."""
    number, name, verb = str(rng.randint(60, 999)), rng.choice(NAMES), rng.choice(VERBS)
    about_many = A not in request and "printer" not in request and "打印机" not in request and "an order" not in request
    if language == "en":
        yield "{} " + rng.choice([f"over ${number}", f"{number} times", f"top {number}", f"at desk {number}"]), number
        yield rng.choice([f"ticket {number}, {{}}", f"{{}}, see case {number}"]), number
        yield "{} " + f"{rng.choice(['for', 'from', 'with'])} {name}", name
        yield f"{{}}, it is for {name}", name
        yield (
            "{}"
            + rng.choice([" and ", ", then ", " and also ", ". Also "])
            + f"{verb} {rng.choice(['it', 'the rest'])}",
            verb,
        )
        yield f"{verb} the invoice and {{}}", verb
        yield "{} and tell the warehouse", "tell"
        if about_many:
            whose = rng.choice(["my", "his", "their", "your"])
            yield f"{{}} {rng.choice(['for', 'in', 'from'])} {whose} {rng.choice(['region', 'customers'])}", whose
        elif A in request:
            yield "{} and the other one", "other"
    else:
        yield rng.choice([f"{{}}，金额超过{number}", f"{{}}，{number}次", f"工单{number}，{{}}"]), number
        yield f"{{}}，是 {name} 那边的", name
        verb = rng.choice(["归档", "翻译", "备份", "通知仓库"])
        yield "{}" + rng.choice(["并", "，然后", "，顺便"]) + verb, verb
        if about_many:
            whose = rng.choice(["我的", "他的", "我们组"])
            yield f"{{}}，只要{whose}", whose


def test_every_number_name_pronoun_and_verb_is_applied_or_named(company):
    rng, dropped, tried = random.Random(1), [], 0
    for language, request in [(language, each) for language, all_ in REQUESTS.items() for each in all_] * 4:
        assert not Chat(*company).say(request).text.startswith(("I can't", "I'm leaving", "“")), request
        for frame, words in qualifiers(language, request, rng):
            chat, said, tried = Chat(*company), [frame.format(request)], tried + 1
            decision = chat.say(said[0])
            heard = " ".join([decision.text, *decision.choices])
            # Whatever is asked, the person goes along with it until something runs.
            while decision.kind == "ask" and len(said) < 5:
                said.append(next(iter(decision.choices), {"amount": "20"}.get(decision.question.argument, A)))
                decision = chat.say(said[-1])
                heard += " ".join([decision.text, *decision.choices])
            if decision.calls and words.lower() not in f"{heard} {said[1:]} {decision.calls}".lower():
                dropped.append(" >> ".join(said))
    assert tried > 500
    assert not dropped, "\n".join(dropped)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("show only my customers' orders", "my customers"),
        ("what did I do yesterday?", "did I"),
        ("sales for my region", "my region"),
        ("我这个月卖了多少", "我"),
        (f"refund 50 on {A} and archive it", "archive it"),
    ],
)
def test_words_that_change_the_request_are_asked_about_first(chat, text, words):
    decision = chat.say(text)
    assert (decision.calls, words in decision.text) == ((), True)


def test_a_name_in_the_story_is_named_without_a_question(chat):
    decision = chat.say(f"Kite Toys called, please cancel {A}")
    assert decision.calls == (("orders.cancel", {"order_id": A}),)
    assert decision.text == "I'm leaving out “Kite Toys”."


def test_a_tool_whose_examples_say_my_takes_it():
    examples = [f"{verb} my {noun}" for verb in ("list", "show", "find", "count") for noun in ("tickets", "cases")]
    chat = Chat.about(tool("tickets.list", "query", examples, [], state={"enum": ["urgent", "closed"]}))
    decision = chat.say("show my urgent tickets")
    assert (decision.calls, decision.text) == ((("tickets.list", {"state": "urgent"}),), "")


def test_an_order_of_rows_is_named_for_a_tool_with_no_arguments():
    chat = Chat.about(tool("stock.list", examples=["warehouse stock", "show the warehouse stock", "仓库库存"]))
    assert chat.afresh().say("warehouse stock").calls
    for text, words in (("warehouse stock sorted by price", "sorted by price"), ("仓库库存按价格排序", "按价格排序")):
        decision = chat.afresh().say(text)
        assert not decision.calls and words in decision.text, text


def test_asking_whether_a_write_is_needed_proposes_none(chat):
    assert not chat.afresh().say(f"do we need to cancel {A}").calls
    assert chat.afresh().say(f"we need to cancel {A}").calls
