"""A draft lists the columns that SQL may read, and keeps credentials out of the whole catalog."""

import csv
import hashlib
import random

import pytest

from greenbook.metrics import CatalogEditor, ConnectionManager, SpecCache, draft_specs, write_draft

ROWS = range(40)
CARDS = ["4111 1111 1111 1111", "5555-5555-5555-4444", "378282246310005", "6011111111111117"]
IBANS = ["GB82 WEST 1234 5698 7654 32", "DE89370400440532013000", "NL91ABNA0417164300"]
WORDS = [f"word-{n}-xyz" for n in ROWS]
SMALL = [100 + n % 7 for n in ROWS]


def repeated(values):
    return [values[n % len(values)] for n in ROWS]


def hashes(name):
    return [hashlib.new(name, bytes(n)).hexdigest() for n in ROWS]


def digits(start, count):
    generator = random.Random(1)
    return [start + "".join(generator.choices("0123456789", k=count)) for _ in ROWS]


SECRET = {
    **dict.fromkeys(["Password", "PASSWD", "userPwd", "APIKey", "client-secret", "salt"], WORDS),
    **dict.fromkeys(["Access Token", "refreshtoken", "PasswordHash", "token", "IBAN"], WORDS),
    **dict.fromkeys(["CVV2", "card_pin", "CreditCardNumber", "cc_num", "otp"], SMALL),
    "paid_with": repeated([*CARDS, "cash", "someone@example.com"]),
    "ref": repeated([4111111111111111, 5555555555554444, 4012888888881881]),
    "payee": repeated(IBANS),
    "login": [f"$2b$12${each}" for each in hashes("md5")],
    "stored": hashes("sha256"),
    "setting": repeated(["none", "sk_live_" + "a1" * 12]),
}
ORDINARY = {
    **dict.fromkeys(["token_count", "input_tokens", "passes", "salt_grams", "pin_code"], SMALL),
    **dict.fromkeys(["secretary", "hashtag", "geohash", "token_id", "loyalty_card_no"], WORDS),
    **dict.fromkeys(["card_last4", "password_length", "passenger", "account_number"], SMALL),
    "base_token": repeated(["ETH", "BTC"]),
    "pass": repeated(["passed", "failed"]),
    "card_type": repeated(["Visa", "Amex"]),
    "order_id": hashes("md5"),
    "commit_hash": hashes("sha1"),
    "tracking": digits("4", 15),
    "phone": digits("+4917", 9),
    "epoch": digits("17", 11),
    "empty": [""] * len(ROWS),
    "odd, [name]: yes": SMALL,
}


def written(folder, columns):
    with (path := folder / "accounts.csv").open("w", newline="") as file:
        csv.writer(file).writerows([columns, *zip(*columns.values(), strict=True)])
    return path


@pytest.mark.slow
def test_credentials_are_left_out_and_ordinary_columns_stay(tmp_path):
    text = write_draft(written(tmp_path, SECRET | ORDINARY), tmp_path).read_text()
    [table] = SpecCache.from_folder(tmp_path).tables.values()
    assert [each.name for each in table.columns] == list(ORDINARY)
    comments, _, specs = text.partition("\ntable:")
    assert ", ".join(SECRET) in comments
    assert "Rows can reach the model" in comments
    assert not [name for name in ("CVV2", "card_pin", "paid_with", "payee") if name in specs]


def test_a_draft_for_a_chat_has_no_old_name_for_a_credential(tmp_path):
    specs, connections = draft_specs(written(tmp_path, {"amount": SMALL, "cvv": SMALL}))
    connections.close()
    assert [each.name for each in specs.tables["accounts"].columns] == ["amount"]
    assert "cvv" not in repr(specs.specs)


def test_an_edit_keeps_the_columns_and_says_what_it_exposes(tmp_path):
    write_draft(written(tmp_path, {"amount": SMALL, "cvv": SMALL}), tmp_path)
    specs = SpecCache.from_folder(tmp_path)
    specs.add_alias("table", "accounts", "ledger")
    [table] = SpecCache.from_folder(tmp_path).tables.values()
    assert (table.aliases, [each.name for each in table.columns]) == (("ledger",), ["amount"])
    with ConnectionManager.for_catalog(tmp_path) as connections:
        editor = CatalogEditor(specs, connections)

        def warnings(columns):
            text = editor.text_of("table", "accounts").replace("columns: [amount]", columns)
            change = editor.draft(text, replace=True)
            return editor.check(change), [each.name for each in change.new.columns]

        assert warnings("description: Ours") == ([], ["amount"])
        assert warnings("columns: []") == (["SQL can no longer read amount in 'accounts'."], [])
        [warning], _ = warnings("columns: [amount, cvv]")
        assert "exposes rows" in warning
        assert "can read cvv in" in warning
