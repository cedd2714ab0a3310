import pytest

from reachbot._config.loader import InvalidConfigError, load_config
from reachbot._config.problems import ConfigError
from tests.directory.company import company, person
from tests.harness import running_bot, until

CLEAN = """\
id,name,email,department,roles,manager,cost center,active
ann,"Lee, Ann",ann@example.com,Finance,,王芳,007,yes
wang,王芳,wang@example.com,Board,director; admin,,12,yes
cy,Cy,cy@example.com,Finance,,Wang@example.com,,no
"""


def users(folder, content):
    (folder / "people.csv").write_bytes(content if isinstance(content, bytes) else content.encode())
    (folder / "reach.yaml").write_text(company(folder, {}, users="people.csv"))
    return load_config(folder / "reach.yaml").config.tenants["acme"].users


async def test_a_row_is_a_person_with_the_roles_of_their_department(tmp_path):
    users(tmp_path, CLEAN)
    async with running_bot(tmp_path) as bot:
        ann = person(bot, "ann")
        assert (ann.name, ann.roles, ann.manager) == ("Lee, Ann", {"clerk", "finance"}, "wang")
        assert ann.attributes == {"department": "Finance", "cost_center": "007"}
        assert person(bot, "wang").roles == {"clerk", "director", "admin"}
        assert (person(bot, "cy").roles, person(bot, "cy").manager) == (set(), "wang")


@pytest.mark.parametrize(
    "saved",
    [
        CLEAN.replace("\n", "\r\n").encode("utf-8-sig"),
        CLEAN.replace(",", "\t").replace("Lee\t", "Lee,").encode("utf-16"),
        "Staff list\nAs of 2025-01-31\n\n"
        + CLEAN.replace("id,name,email", "User ID, Full Name ,E-mail")
        + ",,,\nTotal,3\n",
        CLEAN.replace("id,name,email,department,roles,manager", "账号,姓名,邮箱,部门,角色,直属上级")
        .replace("active", "状态")
        .replace(",yes", ",在职")
        .replace(",no", ",离职")
        .encode("gbk"),
    ],
    ids=["Excel", "UTF-16", "titles", "Chinese"],
)
def test_it_reads_the_same_however_it_was_saved(tmp_path, saved):
    assert users(tmp_path, saved) == users(tmp_path, CLEAN)


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (CLEAN.replace('"Lee, Ann"', "Lee, Ann"), "people.csv:2: this row has more cells"),
        (CLEAN.replace("cy,Cy", "ann,Cy"), "people.csv:4: ann is on line 2 too"),
        (CLEAN.replace("cy,Cy", "cy,王芳").replace(",no", ",yes"), "people.csv:2: 王芳 could be cy or wang"),
        ("id,HR state\nann,Terminated\n", "people.csv:2: hr_state says Terminated"),
        ("id,last day\nann,soon\n", "people.csv:2: write the last day as"),
        ("id,name,Name\nann,Ann,Lee\n", "two columns hold name"),
        (CLEAN.replace(",no", ",soon"), "people.csv:4: active: write yes or no"),
        (CLEAN.replace("admin", "admni"), "people.csv:3: .* did you mean admin"),
        ("who,what\nann,clerk\n", "no row has the heading id or email"),
        ("id,name\n", "no people under them"),
    ],
    ids=range(10),
)
def test_a_fault_is_named_with_its_line(tmp_path, content, words):
    with pytest.raises(InvalidConfigError, match=words):
        users(tmp_path, content)


EXPORTS = [
    "Employee #,First Name,Last Name,Work Email,Reports To,Employment Status\n"
    '1,Al,Chen,al@x.com,"Li, Bo",Full-Time\n2,Bo,Li,bo@x.com,N/A,Terminated',
    "userPrincipalName,displayName,mail,manager,accountEnabled\n"
    "al@x.com,Al Chen,al@x.com,Bo Li <bo@x.com>,True\nbo@x.com,Bo Li,bo@x.com,,False",
    "First Name [Required],Last Name [Required],Email Address [Required],Status [READ ONLY],Manager Email\n"
    "Al,Chen,al@x.com,Active,bo@x.com\nBo,Li,bo@x.com,Suspended,",
    "User Id,Login,Name,Status,Disabled,Manager\n00u1,al,Al Chen,ACTIVE,no,Bo Li\n00u2,bo,Bo Li,DEPROVISIONED,no,-",
    '#TYPE ADUser\nSamAccountName,Name,Manager,Enabled\nal,Al Chen,"CN=Li\\, Bo,OU=Staff,DC=x",True\nbo,Bo Li,,False',
    "Employee ID,Name,Email,Manager Name,Manager ID,Termination Date\n"
    "1,Al Chen,al@x.com,Robert,2,2999-01-31\n2,Bo Li,bo@x.com,,,1/31/2025",
    "工号,姓名,直属上级,人员状态,离职日期\n001,Al Chen,李博(002),在职,2020/1/1\n002,李博,无,,2025年1月1日",
]


def test_an_export_is_read_with_its_managers_and_its_leavers(tmp_path):
    for export in EXPORTS:
        (_, al), (key, bo) = users(tmp_path, export).items()
        assert (al.name, al.manager, al.disabled, bo.manager, bo.disabled) == ("Al Chen", key, False, None, True), (
            export
        )
    namesakes = "id,name,manager,status\nal,Al,Bo,active\nb1,Bo,,left\nb2,Bo,,active\n"
    assert users(tmp_path, namesakes)["al"].manager == "b2"


async def test_an_id_that_is_made_from_an_address_is_found_as_the_file_spells_it(tmp_path):
    users(tmp_path, "name,email\nAnn Lee,Ann.Lee@Example.com\n")
    async with running_bot(tmp_path) as bot:
        assert "You are Ann Lee" in (await bot.say("Ann.Lee@Example.com", "whoami")).text


def test_a_cell_cannot_read_the_environment(tmp_path):
    assert users(tmp_path, "id,name\nann,${PATH}\n")["ann"].name == "${PATH}"


async def test_a_file_that_was_cut_short_changes_nothing_and_one_leaver_is_shut_out(tmp_path):
    lines = ["id,manager\n", *(f"p{number},p19\n" for number in range(20))]
    users(tmp_path, "".join(lines))
    async with running_bot(tmp_path) as bot:
        await bot.say("p19", "pay 5 on B-1")
        users(tmp_path, "".join(lines[:-3]))
        with pytest.raises(ConfigError):
            await bot.runtime.apply(load_config(tmp_path / "reach.yaml"))
        assert person(bot, "p19").roles
        users(tmp_path, "".join(lines[:-1]))
        await bot.runtime.apply(load_config(tmp_path / "reach.yaml"))
        (ended,) = await until(lambda: bot.audit("status:shut_out"))
        assert (ended.user, ended.detail) == ("p19", {"requests": 1})
