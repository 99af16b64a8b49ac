import pytest
import trio
from trio.testing import wait_all_tasks_blocked

from memhost.actors.mailbox import Mailbox, MailboxClosedError, MailboxFullError


@pytest.fixture
def mailbox():
    mailbox = Mailbox(2)
    yield mailbox
    mailbox.abandon(RuntimeError)


async def test_ask_returns_the_answer_or_raises_the_failure(mailbox, nursery):
    async def actor():
        (await mailbox.receive()).answer("pong")
        (await mailbox.receive()).fail(KeyError())

    nursery.start_soon(actor)
    assert await mailbox.ask("ping") == "pong"
    with pytest.raises(KeyError):
        await mailbox.ask("ping")


async def test_a_full_mailbox_makes_senders_wait_their_turn(mailbox, nursery):
    for number in range(4):
        nursery.start_soon(mailbox.tell, number)
        await wait_all_tasks_blocked()
    assert (mailbox.statistics().waiting, mailbox.statistics().blocked_senders) == (2, 2)
    assert [envelope.message for envelope in await mailbox.receive_batch(3)] == [0, 1, 2]


async def test_a_sender_out_of_patience_is_not_admitted(mailbox, autojump_clock):
    await mailbox.tell(1)
    await mailbox.tell(2)
    with pytest.raises(MailboxFullError):
        await mailbox.tell(3, wait_seconds=5)
    assert trio.current_time() == 5
    assert len(await mailbox.receive_batch(10)) == 2


async def test_a_closed_mailbox_admits_nothing_but_drains(mailbox):
    await mailbox.tell(1)
    mailbox.close()
    with pytest.raises(MailboxClosedError):
        await mailbox.tell(2)
    assert [len(await mailbox.receive_batch(10)) for _ in range(2)] == [1, 0]


async def test_abandoning_fails_waiting_messages_and_blocked_senders(mailbox, nursery):
    async def asker():
        with pytest.raises((TimeoutError, MailboxClosedError)):
            await mailbox.ask("anyone?")
        failed.append(True)

    failed = []
    for _ in range(3):
        nursery.start_soon(asker)
    await wait_all_tasks_blocked()
    mailbox.abandon(TimeoutError)
    await wait_all_tasks_blocked()
    assert len(failed) == 3
