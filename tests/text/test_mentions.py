import pytest

from memhost.text.mentions import relies_on, relies_on_file


@pytest.mark.parametrize(
    ("text", "relies"),
    [
        ("We use Stripe for payments.", True),
        ("Never log `stripe` keys.", True),
        ("決済はStripeを使う。", True),
        ("Use Adyen for cards, and Stripe for invoices.", False),
        ("Never use Stripe.", False),
        ("Use Paddle instead of Stripe.", False),
        ("We moved away from Stripe.", False),
        ("Stripe is no longer used.", False),
        ("Tables have stripes and a pin-stripe.", False),
    ],
)
def test_a_text_relies_on_what_it_names_and_does_not_disown(text, relies):
    assert relies_on(text, "stripe", "adyen", "") == relies


def test_a_drop_for_one_purpose_leaves_the_others():
    assert relies_on("Each session is kept in Redis.", "Redis", "", "sessions")
    assert not relies_on("The queue is kept in Redis.", "Redis", "", "sessions")


@pytest.mark.parametrize(
    ("text", "relies"),
    [
        ("Never edit src/pay.py by hand.", True),
        ("Fees are in pay.py.", False),
        ("Fees were in src/pay.py, and are in lib/pay.py.", False),
        ("To fix the hang, delete `src/pay.py`.", False),
    ],
)
def test_a_text_that_fits_the_new_place_does_not_rely_on_the_old(text, relies):
    assert relies_on_file(text, "src/pay.py", "lib/pay.py") == relies
