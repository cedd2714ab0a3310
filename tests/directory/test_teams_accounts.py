"""People whom Entra provisions are known on Teams by their object id."""

from tests.channels.company import asks
from tests.directory.company import Provider, company, person
from tests.fakes.teams import FakeTeams
from tests.harness import running_bot


async def test_a_provisioned_person_is_known_on_teams_until_they_are_deactivated(tmp_path):
    async with FakeTeams() as teams:
        (tmp_path / "reach.yaml").write_text(company(tmp_path, channels={"teams": teams.settings}))
        async with running_bot(tmp_path) as bot:
            await teams.connect(f"{bot.url}/hooks/acme/teams")
            entra = Provider(bot)
            key = await entra.add("dana", externalId=teams.account("dana").upper())
            await entra.add("nick", externalId="nick")
            await asks(teams, "/whoami", "dana", "clerk", by="dana")
            assert person(bot, "nick").accounts == {}
            await entra.set(key, "active", False)
            assert "clerk" not in (await teams.ask(teams.account("dana"), "/whoami")).text
