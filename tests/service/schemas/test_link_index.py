from tests.contract.settings import contract


@contract
async def test_a_check_notices_links_that_are_not_indexed(world):
    client = world.client
    await client.write("knowledge", "a", "- near [[b]]")
    await client.write("knowledge", "b", "`[[no link]]`")
    assert (await client.check()).findings == []
    with world.place.tampering() as tx:
        tx.execute("DELETE FROM links")
    assert [finding.check for finding in (await client.check()).findings] == ["index"]
    await client.repair()
    assert (await client.check()).findings == []
