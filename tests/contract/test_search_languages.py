"""Search in other scripts and spellings, and by alias."""

from tests.builders import observation
from tests.contract.settings import contract

SENTENCES = {
    "thai": ("ทีมของเราใช้Redisเก็บรหัสผ่านชั่วคราวบนเครื่องทดสอบ", "รหัสผ่าน", "ทดสอบ", "ใช้", "redis"),
    "lao": ("ພວກເຮົາປ່ຽນລະຫັດຜ່ານທຸກເດືອນ", "ລະຫັດຜ່ານ", "ເດືອນ"),
    "khmer": ("ក្រុមយើងប្តូរពាក្យ\u200bសម្ងាត់រៀងរាល់ខែ។", "ពាក្យសម្ងាត់", "ខែ", "ក្រុម"),
    "burmese": ("စကားဝှက်ကိုလစဉ်ပြောင်းပါ။", "စကားဝှက်", "ပြောင်း"),
}
ALIKE = [
    ("ılık", "ILIK"), ("İzmir", "izmir"), ("ёлка", "ЕЛКА"), ("Größe", "GROSSE"),
    ("Wrocław", "wroclaw"), ("điều", "dieu"), ("Tromsø", "tromso"), ("Ærø", "aero"),
    ("cœur", "coeur"), ("κόσμος", "ΚΟΣΜΟΣ"), ("مَكْتَبَة", "مكتبة"), ("جمـــيل", "جميل"),
    ("أحمد", "احمد"), ("שָׁלוֹם", "שלום"), ("за́мок", "замок"), ("Zu\u0308rich", "zurich"),
]  # fmt: skip
DISTINCT = [("ガス", "カス"), ("мой", "мои"), ("ข้าว", "ข่าว")]
WITHIN = [
    ("किताब", "किताबें"), ("सर्वर", "सर्वरों"), ("मेज", "मेज़"), ("ঢাকা", "ঢাকায়"),
    ("সার্ভার", "সার্ভারের"), ("சென்னை", "சென்னையில்"), ("హైదరాబాదు", "హైదరాబాదులో"),
    ("step", "1\ufe0f\u20e3step"), ("next", "2\u20e3next"), ("info", "\u2139\ufe0finfo"),
]  # fmt: skip


async def found(client, query):
    return [hit.slug for hit in (await client.query(query, kinds=["knowledge"])).items]


@contract
async def test_a_word_is_found_inside_an_unspaced_sentence(world):
    client = world.client
    await client.write("knowledge", "other", "วันนี้อากาศร้อนมากต้องดื่มน้ำ")
    for slug, (sentence, *queries) in SENTENCES.items():
        await client.write("knowledge", slug, sentence)
        for query in queries:
            assert await found(client, query) == [slug], query
            assert sentence in (await client.context(query)).text, query
    await client.write("knowledge", "part", "รหัสสินค้า")
    assert await found(client, "รหัสผ่าน") == ["thai", "part"]
    assert (await found(client, "เก็บรหัสผ่านไว้ที่ไหน"))[0] == "thai"


@contract
async def test_optional_marks_are_ignored_both_ways_and_others_are_not(world):
    client = world.client
    for number, pair in enumerate(ALIKE + DISTINCT):
        slugs = [f"n{number}a", f"n{number}b"]
        for slug, word in zip(slugs, pair, strict=True):
            await client.write("knowledge", slug, word)
        for slug, word in zip(slugs, pair, strict=True):
            assert sorted(await found(client, word)) == (slugs if pair in ALIKE else [slug]), word


@contract
async def test_an_excerpt_and_a_context_show_the_match_whatever_its_spelling(world):
    client = world.client
    for filler, word, query in [
        ("น้ำดื่มสำหรับทำงาน", "เครื่องพิมพ์", "เครื่องพิมพ์"),
        ("كَتَبَ الوَلَدُ ", "مَدْرَسَة", "مدرسة"),
        ("Maße weiß ", "Gießen", "giessen"),
    ]:
        await client.push(observation(f"{filler * 60}{word} {filler * 30}", session_id=query))
        [hit] = (await client.query(query)).items
        assert word in hit.excerpt
        assert word in (await client.context(query)).text


@contract
async def test_aliases_find_a_note_and_resolve_links_unless_a_real_name_does(world):
    client = world.client
    await client.write("knowledge", "postgres", "---\naliases: [PG, 'Slonik, Jr', db]\n---\nMain.")
    await client.write("knowledge", "redis", "---\nalias: Hot Store\n---\nFast.")
    await client.write("knowledge", "nats", "---\naliases: bus, broker\n---\nQuick.")
    await client.write("knowledge", "tables", "---\ntitle: DB\naliases:\n---\nMany.")
    await client.write("knowledge", "map", "[[pg]] [[hot store|it]] [[Broker]] [[db]] [[Slonik]]")
    for query, slug in [("slonik", "postgres"), ("hot store", "redis"), ("bus", "nats")]:
        assert slug in await found(client, query)
    assert "Quick." in (await client.context("bus")).text
    links = (await client.links("knowledge", "map", direction="out")).items
    targets = [link.resolved and link.resolved.slug for link in links]
    assert targets == ["postgres", "redis", "nats", "tables", None]
    [back] = (await client.links("knowledge", "postgres", direction="in")).items
    assert back.target == "pg"
    await client.write("knowledge", "nats", "Quick.")
    assert await found(client, "bus") == []


@contract
async def test_a_word_is_found_before_an_indic_ending_and_after_an_emoji(world):
    for number, (query, stored) in enumerate(WITHIN):
        await world.client.write("knowledge", f"n{number}", stored)
        assert f"n{number}" in await found(world.client, query), query
