"""In these templates, § is where the secret stands and where the marker must end up."""

import base64
import json

import pytest
import yaml

from memhost.redaction.redactor import Redacted, Redactor

REDACTOR = Redactor()
WORD = "plum" + "heron"
MIXED = "Zq7" + "vK2m" + "X9pw"


def noise(length: int, alphabet: str = "aB3dE6gH9jK2mN5pQ8") -> str:
    return (alphabet * length)[:length]


def assert_hidden(template: str, secret: str) -> None:
    """In plain text, and inside one and two layers of JSON."""
    text, expected = template.replace("§", secret), template.replace("§", "<redacted>")
    for _ in range(3):
        assert REDACTOR.suspects(text)
        assert REDACTOR.redact(text) == Redacted(expected, template.count("§"))
        assert REDACTOR.redact(expected) == Redacted(expected, 0)
        text, expected = (json.dumps(s, ensure_ascii=False) for s in (text, expected))


KEYS = {
    "memhost": "mh_" + noise(43),
    "openai": "sk-" + "proj-" + noise(60) + "_-" + noise(20),
    "anthropic": "sk-" + "ant-api03-" + noise(90),
    "aws": "AK" + "IA" + noise(16, "Q7ZP2"),
    "github": "gh" + "p_" + noise(36),
    "github fine-grained": "github" + "_pat_" + noise(22) + "_" + noise(59),
    "gitlab": "gl" + "pat-" + noise(20),
    "slack": "xo" + "xb-" + "1234567890-" + noise(24),
    "google": "AI" + "za" + noise(35),
    "stripe": "sk" + "_live_" + noise(24),
    "npm": "npm" + "_" + noise(36),
    "pypi": "pypi" + "-Ag" + noise(70),
    "hugging face": "hf" + "_" + noise(34),
    "sendgrid": "SG" + "." + noise(22) + "." + noise(43),
    "telegram": "123456789" + ":AA" + noise(33),
    "discord": ".".join(["M" + noise(25), "G" + noise(5), noise(38)]),
    "resend": "re" + "_" + noise(8) + "_" + noise(24),
    "fireworks": "fw" + "_" + noise(24),
    "neon": "napi" + "_" + noise(64, "k3x9q7"),
    "neon role": "npg" + "_" + noise(12),
    "elevenlabs": "sk" + "_" + noise(48, "9f3c1a7e"),
    "cerebras": "csk" + "-" + noise(48),
    "anyscale": "esecret" + "_" + noise(32),
    "together": "tgp" + "_v1_" + noise(43),
    "jina": "jina" + "_" + noise(60),
    "vercel": "vcp" + "_" + noise(56),
    "cloudflare": "cfut" + "_" + noise(48),
    "render": "rnd" + "_" + noise(28),
    "apify": "apify" + "_api_" + noise(36),
    "posthog": "phx" + "_" + noise(47),
    "buildkite": "bkua" + "_" + noise(40, "9f3c1a7e"),
    "pulumi": "pul" + "-" + noise(40, "9f3c1a7e"),
    "firecrawl": "fc" + "-" + noise(32, "9f3c1a7e"),
    "mailchimp": noise(32, "9f3c1a7e") + "-us" + "21",
    "planetscale": "pscale" + "_tkn_" + noise(43),
    "brevo": "xkey" + "sib-" + noise(64, "9f3c1a7e") + "-" + noise(16),
    "heroku": "HRKU" + "-" + noise(60),
    "airtable": "pat" + noise(14) + "." + noise(64, "9f3c1a7e"),
    "fly.io": "fm2" + "_" + noise(90),
    "1password": "ops" + "_eyJ" + noise(90),
    "jwt": ".".join(["ey" + "J" + noise(20), "ey" + "J" + noise(40), noise(43)]),
}


@pytest.mark.parametrize("provider", KEYS)
@pytest.mark.parametrize("template", ["§", "try §.", "鍵は§です", "one\n§\ntwo", "(§, §)"])
def test_keys_are_known_by_their_shape(provider: str, template: str) -> None:
    assert_hidden(template, KEYS[provider])


@pytest.mark.parametrize("before", ["\\u306f", "\x1b[32m", "%20", "backup_"])
def test_a_key_is_found_after_an_escape(before: str) -> None:
    assert REDACTOR.redact(before + KEYS["github"]).text == before + "<redacted>"


@pytest.mark.parametrize("secret", [WORD, MIXED])
@pytest.mark.parametrize(
    "template",
    [
        "export DEPLOY_TOKEN=§",
        "Run `export DEPLOY_TOKEN=§` first.",
        "DEPLOY_TOKEN=§ make deploy",
        "DEPLOY_TOKEN=§; make",
        "DEPLOY_TOKEN=§&&make",
        "A=1\nDB_PASS=§\nB=2",
        "DB_PASSWORD_PROD='§'",
        "STRIPE_KEY=§",
        "PGPASSWORD=§ psql",
        "${DB_PASSWORD:-§}",
        '$env:API_KEY = "§"',
        "ENV NPM_TOKEN §",
        "db:\n  password: §\n  port: 5432",
        "client_secret: § # rotate yearly",
        "- name: DB_PASSWORD\n  value: §",
        "password: |\n  §\nport: 1",
        '{"apiKey": "§", "n": 1}',
        '{"api_keys": ["§"]}',
        "{'token': '§'}",
        'secret_key = "§"',
        "aws_secret_access_key = §",
        'password: str = "§"',
        'token := "§"',
        "'password' => '§',",
        'os.environ["API_TOKEN"] = "§"',
        'connect(user="app", password="§")',
        "<password>§</password>",
        "**Password:** §",
        "the db password: § (staging)",
        "//registry.example/:_authToken=§",
        "aws configure set aws_secret_access_key §",
        "machine example.com login ann password §",
        "CREATE USER app WITH PASSWORD '§';",
        "Server=db;User Id=app;Password=§;Encrypt=true",
        "host=db password=§ dbname=x",
        "postgres://app:§@db.example/x",
        "redis://:§@cache:6379/0",
        "app:§@tcp(db:3306)/x",
        "https://example.com/x?access_token=§&page=2",
        "https://example.com/x?a=1&sig=§#top",
        "Authorization: Bearer §",
        'curl -H "Authorization: Basic §" example.com',
        '{"Authorization": "token §"}',
        "curl -H 'X-Api-Key: §' example.com",
        "login --password § --verbose",
        "login --api-key=§",
        "curl -s -u ann:§ example.com",
        "curl --user 'ann:§' example.com",
        "mysql -u root -p§ shop",
        "docker login -u ann -p § registry.example",
        "sshpass -p § ssh box",
        "API_TOKEN ?= §",
        "password: &shared §",
        "jdbc:oracle:thin:app/§@db:1521/x",
        "gh secret set NPM_TOKEN --body §",
        "echo § | docker login -u ann --password-stdin",
        'echo start; echo "§" | sudo -S ls',
        "keytool -list -storepass § -keypass § -v",
        "twine upload -u ann -p § dist/*",
        "redis-cli AUTH §",
        'ConvertTo-SecureString "§" -AsPlainText -Force',
        '["login", "--password", "§"]',
        "the password is §.",
        "The password for staging is §",
        "パスワードは § です",
        "パスワードは「§」です",
        "密码是§，请保密",
    ],
)
def test_any_value_of_a_secret_name_goes(template: str, secret: str) -> None:
    assert_hidden(template, secret)


@pytest.mark.parametrize(
    "template",
    [
        "the token is § now",
        "send Bearer § with it",
        "https://maps.example/api?key=§&q=x",
        '{"auth": "§"}',
        "use token: § for now",
        "トークンは§です",
        'req.Header.Set("X-Api-Key", "§")',
        "define('DB_PASSWORD', '§');",
        'os.getenv("DB_PASSWORD", "§")',
        'process.env.JWT_SECRET || "§"',
        'get(url, auth=("ann", "§"))',
        'var password string = "§"',
        '#define API_KEY "§"',
        'API_KEY = (\n    "§"\n)',
        '{"password":\n  "§"}',
        "DB_PASSWORD     §",
        "| password | § |",
    ],
)
def test_a_random_value_of_a_vague_name_goes(template: str) -> None:
    assert_hidden(template, MIXED)


@pytest.mark.parametrize(
    ("template", "secret"),
    [
        ("DEPLOY_TOKEN=§ x", "a;b&c,d"),
        ("DEPLOY_TOKEN=§", "it's(x"),
        ("DEPLOY_TOKEN=§", "ab(cd)ef"),
        ("DEPLOY_TOKEN=§", "123456"),
        ("DEPLOY_TOKEN=§", "x"),
        ("DEPLOY_TOKEN=§", "plum_heron_token"),
        ("DEPLOY_TOKEN=§", "秘密の値"),
        ("DEPLOY_TOKEN=§", "0f" * 20),
        ("DEPLOY_TOKEN=§ x", "q" * 5000),
        ("POSTGRES_PASSWORD=§", "password"),
        ("client_secret=§", "plum_heron_secret"),
        ("password: §", "Secret" + "123"),
        ("password: §", "my" + "password"),
        ("PASSWORD='§' x", "$2b$12$" + noise(20)),
        ('PASSWORD="§" x', 'two \\"quoted\\" words'),
        ('PASSWORD="§', "never closed"),
        ("PASSPHRASE=§\nA=1", "plum heron stone"),
        ("password: §\nport: 1", "plum heron stone"),
        ("password: |\n  §\nport: 1", "plum\n  heron"),
        ("postgres://app:§@db.example/x", "p@ss:w/o#r?d"),
        ("postgres://app:§@db.example/x", "123/abc"),
        ("postgres://app:§@db.example/x", 'plum"heron'),
        ("postgres://app:§@db.example/x", '"plum""heron"'),
        ("postgres://app:§@db.example/x", 'pl@um"heron'),
        ("Authorization: SSWS §", noise(30)),
        ('const stripeKey = "§";', noise(24)),
        ("X-Functions-Key: §", noise(40)),
        ("https://§@git.example/x.git", noise(30)),
        ("Cookie: §\nAccept: */*", "sid=abc; theme=dark"),
        ("curl -H 'Cookie: §' x", "sid=abc; theme=dark"),
        ("Set-Cookie: §", "sid=abc; Expires=Wed, 21 Oct 2026 07:28:00 GMT; HttpOnly"),
        ("Authorization: Digest §", 'username="ann", response="abc"'),
        ("https://hooks.slack.com/" + "services/§", "T000/B000/" + noise(24)),
    ],
    ids=lambda value: value[:30],
)
def test_no_part_of_an_awkward_value_stays(template: str, secret: str) -> None:
    assert_hidden(template, secret)


def test_a_quoted_value_may_span_lines() -> None:
    assert REDACTOR.redact('SECRET="plum\nheron"\nA=1').text == 'SECRET="<redacted>"\nA=1'


BEGIN, END = (f"-----{edge} RSA PRIVATE" + " KEY-----" for edge in ("BEGIN", "END"))
BODY = base64.encodebytes(bytes(range(130))).decode().strip()


@pytest.mark.parametrize(
    "key",
    [
        f"{BEGIN}\n{BODY}\n{END}",
        f"{BEGIN} {BODY.replace(chr(10), ' ')} {END}",
        f"{BEGIN}\nProc-Type: 4,ENCRYPTED\n\n{BODY}",
        f"{BEGIN}\n{BODY[:82]}",
        f"{BEGIN}\n     2\t{BODY[:64]}\n     3\t{BODY[:64]}",
    ],
    ids=["whole", "on one line", "unterminated", "cut in a line", "with line numbers"],
)
def test_private_keys_go_whole(key: str) -> None:
    assert_hidden("key:\n§\nThat is all of it.", key)


def test_a_number_in_json_becomes_a_string() -> None:
    redacted = REDACTOR.redact('{"password": 123456, "n": 1}').text
    assert json.loads(redacted) == {"password": "<redacted>", "n": 1}


@pytest.mark.parametrize(
    "template",
    [
        "password:\n  §",
        "password:\r\n  - §\r\n  - §\r\nport: 1",
        "Password:\n  - §",
        "db:\n  passwords: # both\n\n  # old\n  - '§'\n  - \"§\" # new\n  port: 1",
        "- api_key:\n    §\n- other",
        "tokens: [§, §]",
        "token: [§, '§', [§]]\nport: 1",
        "password: ['§', \"§\"]",
        "secrets: [\n  §, # old\n  §\n]",
        "password:\n  [§, §]",
        "db: {password: [§, §], port: 1}",
        "password: |2- # pasted\n\n  §\nport: 1",
        "tokens:\n  - >\n    §\n  - !!str §",
    ],
)
def test_a_value_below_its_name_or_in_a_list_goes(template: str) -> None:
    for secret in (WORD, MIXED):
        assert_hidden(template, secret)
    assert yaml.safe_load(template.replace("§", "<redacted>"))


def test_a_block_goes_whole() -> None:
    assert_hidden("- password: |\n    §\n  port: 1", f'{WORD} # a "b"\n\n    c: d\\n')


def test_a_list_that_is_cut_off_loses_its_last_item() -> None:
    assert_hidden("tokens: [§, §", WORD)


@pytest.mark.parametrize("indent", [None, 1])
@pytest.mark.parametrize("rest", ['"', "'", '"§', "'§", '"§"', "'§',", "§, #"])
def test_a_list_that_is_cut_off_in_json_ends_with_its_string(rest: str, indent: int | None) -> None:
    def written(secret: str) -> str:
        fields = {"a": f"password: [{rest}".replace("§", secret), "b": "it's\n fine"}
        return json.dumps(fields, indent=indent)

    assert REDACTOR.redact(written(MIXED)).text == written("<redacted>")


def test_an_element_that_is_cut_off_in_json_ends_with_its_string() -> None:
    written = json.dumps({"a": f"<password>{MIXED}", "b": "Done</b>"})
    assert REDACTOR.redact(written).text == written.replace(MIXED, "<redacted>")


def test_after_prose_only_what_looks_secret_goes() -> None:
    assert_hidden("Here is the password:\n\n§\n\nKeep it safe.", MIXED)
    assert_hidden("Tokens:\n- Access\n- § for staging", MIXED)


@pytest.mark.parametrize(
    "text",
    [
        "password:\n  min_length: 8",
        "password:\nport: 1",
        "password: |\nport: 1",
        "secrets:\n  - name: db\n    file: db.txt",
        "secrets:\n  - db_password",
        "password:\n  - ${DB_PASSWORD}\n  - {{ vault_password }}",
        "tokens: [101, 2023]\nstop_tokens: [end, halt]",
        '{"tokens": ["hello", "world"]}',
        "Password:\n  - Minimum eight characters",
        "Secrets:\n- Vault\n- Doppler",
        "Args:\n  password:\n    The user's password.",
        "for token in tokens:\n    total += weigh(token)",
    ],
)
def test_mappings_and_prose_below_a_secret_name_survive(text: str) -> None:
    for spelling in (text, json.dumps(text)):
        assert REDACTOR.redact(spelling) == Redacted(spelling, 0)


def test_a_schema_keeps_its_types_and_loses_its_secrets() -> None:
    template = (
        "---\ntoken: §\nschema:\n  secret: Vault\n  password: string, such as §\n"
        "  pin_token: integer\n  api_key: §\n  passcode?: §\n  token(enum): [§, none]\n"
        "settings:\n  frontmatter:\n    secret: KeyVault, where it is\n---\n"
    )
    redacted = REDACTOR.redact(template.replace("§", MIXED))
    assert redacted.text == template.replace("§", "<redacted>")
    assert_hidden("---\nschema:\n  a: string\nsettings:\n  secret: §\n---\n", WORD.title())
    assert_hidden("schema:\n  secret: §\n", WORD.title())


def test_front_matter_stays_parseable() -> None:
    text = f"token: {WORD}\npassword: '{WORD}'\nkeys: [{KEYS['npm']}]\nfile: /home/ann/x.py\n"
    assert yaml.safe_load(REDACTOR.redact(text).text) == {
        "token": "<redacted>",
        "password": "<redacted>",
        "keys": ["<redacted>"],
        "file": "<path>/x.py",
    }


@pytest.mark.parametrize(
    "text",
    [
        "commit " + noise(40, "9f3c1a7e"),
        "sha256:" + noise(64, "9f3c1a7e"),
        "123e4567-e89b-12d3-a456-426614174000",
        "max_tokens=100",
        "MAX_TOKENS=100",
        "token_budget: 2000",
        "TOKEN_BUDGET=2000",
        "fencing_token: 12",
        'eos_token = "</s>"',
        "password: str",
        "def login(user: str, password: str | None = None) -> Token:",
        "token = get_token()",
        "token = await fetch_token(user)",
        "token = tokens[0]",
        "self.token = tok",
        "const token = req.headers.token;",
        "Client(api_key=api_key, token=tok)",
        'API_KEY = os.environ["API_KEY"]',
        'api_key_env = "OPENAI_API_KEY"',
        'const STORAGE_KEY = "timer-state";',
        'password = input("Password: ")',
        'print("token:", token)',
        "if token == other:",
        "if not token:\n    return",
        "TOKEN=$TOKEN",
        'TOKEN="${TOKEN}"',
        "TOKEN=$(cat token.txt)",
        "token: ${{ secrets.TOKEN }}",
        "API_KEY=<your key>",
        "PASSWORD=\nUSER=ann",
        'password = ""',
        '{"token": null, "secret": false}',
        "id-token: write",
        "credentials: 'include'",
        "the token is expired",
        "The password is required.",
        "the password is stored in the vault",
        "The password is case-insensitive.",
        "The token is a JWT.",
        "def read(name, pwd=None):",
        "Decision: tokens expire hourly",
        "Token: expires after an hour",
        "Refresh token: rotate it on every use",
        "SyntaxError: Unexpected token: punc",
        "first pass: parse, second pass: check",
        "--- PASS: TestLogin2 (0.00s)",
        "パスワードは必須です",
        "パスワードは bcrypt でハッシュ化する",
        "密码是必填的",
        "Authorization: Bearer $TOKEN",
        'headers = {"Authorization": f"Bearer {token}"}',
        "Authorization: checked at the gateway",
        "Use Bearer authentication",
        "pass the --password flag",
        "--token TOKEN",
        "docker login --password-stdin",
        "mysql -u root -p shop",
        "docker run -u 1000:1000 -p 80:80 mysql",
        "task-management-system-design-notes",
        "postgres://app:${PASSWORD}@db/x",
        "http://localhost:5173/@vite/client",
        "http://localhost:8080/find?email=ann@example.com",
        "ssh://git@example.com:22/x.git",
        "https://example.com/list?key=name&page=2",
        '{"url":"http://localhost:3000","email":"ann@example.com"}',
        '<a href="http://localhost:3000"@click="go">',
        '"postgres://app:"+password+"@db"',
        'postgres://app:"$PASSWORD"@db',
        "tests/test_auth.py::TestToken::test_refresh PASSED",
        "use crate::token::Token;",
        '"jsonwebtoken": "^9.0.2",',
        "TOKEN_EXPIRES_IN=3600",
        "PASSWORD_MAX_ATTEMPTS=5",
        "existingSecret: db-login",
        "token: user.token",
        'row("password", "Password")',
        'emit("token", "oauth2_refresh")',
        'add_argument("--token", "-t")',
        "npm-token    2026-01-05T10:00:00Z",
        "| token | src/auth2/token.py |",
        "echo starting && cat pw.txt | docker login --password-stdin",
        "echo $TOKEN | docker login --password-stdin",
        "s3_key: uploads/QuarterlyReport2024Final",
        "commit_key: " + noise(40, "9f3c1a7e"),
        "publicKey: " + noise(40),
        f"It starts with {BEGIN} and so on.",
    ],
)
def test_talk_and_code_about_secrets_survives(text: str) -> None:
    for spelling in (text, json.dumps(text, ensure_ascii=False)):
        assert REDACTOR.redact(spelling) == Redacted(spelling, 0)


@pytest.mark.parametrize(
    "template",
    [
        "Passwort: §",
        "DB_PASSWORT=§",
        "Das Datenbankpasswort lautet §.",
        "ПАРОЛЬ: §",
        "Мой пароль от базы — §",
        '{"contraseña": "§"}',
        "La CONTRASEÑA de la base de datos es §, gracias",
        "contrasen\u0303a = '§'",
        "a senha do banco é §",
        "dbSenha=§",
        "Le mot de passe est §",
        "Mot de passe : §",
        "wachtwoord is §",
        "hasło to §",
        "ŞİFRE: §",
        "Passwort: § und Benutzer: anna",
        "Benutzer: anna Passwort: § Host: db1",
        "parola: §",
        "mật khẩu là §",
    ],
)
def test_passwords_in_other_languages_go(template: str) -> None:
    for secret in (WORD, MIXED, "Солнце" + "2031"):
        assert_hidden(template, secret)


def test_a_password_right_after_its_name_or_an_escaped_name_goes() -> None:
    assert_hidden("Passwort: §", "geheim")
    assert_hidden("пароль §", "7391" * 2)
    for template in ("le mdp est §", "| Passwort | § |", "Password (Passwort): §"):
        assert_hidden(template, MIXED)
    assert_hidden("логин admin, пароль § и всё", MIXED)
    assert_hidden(json.dumps({"Пароль": "§"}).replace("\\u00a7", "§"), MIXED)


@pytest.mark.parametrize(
    "text",
    [
        "Das Passwort ist geheim. Passwort: erforderlich",
        "Das Passwort muss mindestens 12 Zeichen haben.",
        "La contraseña es incorrecta. La contraseña es demasiado corta.",
        "A senha é obrigatória. Veja a resenha: excelente",
        'senha = input("Senha: ")',
        "senha = nova_senha",
        '{"senha": "Senha"}',
        "Das Passwort ist korrekt. Das Passwort ist identisch. Passwort: Wird aus Vault gelesen",
        "La contraseña es aleatoria. Recuperar contraseña: enviar un correo",
        "A senha é temporária. Esqueci a senha: clique aqui",
        "Le mot de passe est aléatoire. Mot de passe : doit contenir 8 caractères",
        "Смена пароля: готово. Длина пароля: 12 символов",
        'La parola è "ciao". In una parola: perfetto.',
        "The MDP is stationary. The MDP for CartPole-v1 is solved.",
        "def entrar(senha: str): pass",
        "Пароль: неверный. Пароль хранится в Vault, пароль в config2.yaml",
        "Design token: color-primary-500",
        "Design token: cta-hover-2 is new",
        'token: "spacing.4"\ntoken: --font-size-2xl\ntoken: blue-500',
        "The design token is color-primary-500.",
        "re_compile_patterns napi_create_threadsafe_function fw_updateFirmwareFromServer",
        "NotificationServiceFactory.create.withDefaultRetryPolicyAndLogging",
        "Open /home/dashboard, /home/settings/profile or the route /home/offers",
    ],
)
def test_remarks_design_tokens_and_pages_survive(text: str) -> None:
    for spelling in (text, json.dumps(text, ensure_ascii=False)):
        assert REDACTOR.redact(spelling) == Redacted(spelling, 0)


def test_what_only_resembles_a_design_token_or_a_page_goes() -> None:
    assert_hidden("Design token: §", MIXED)
    assert_hidden("token: §", "blue-horse-" + "battery-42")
    assert_hidden("API_TOKEN=§", "color-primary-500")
    assert_hidden("auth token: §", "primary-" + "7391")
    assert_hidden("SLACK_TOKEN=§", "brand-new-" + "horse-42")
    for text in ("Navigate to §", "sync --to=§"):
        assert REDACTOR.redact(text.replace("§", "/home/alice")).text == text.replace("§", "<path>")
    assert REDACTOR.redact("/home/analytics/jobs/etl").text == "<path>/etl"
    paths = "/home/alice /home/alice/project/x.py /home/dashboard/.ssh/id; cd /home/dashboard"
    assert REDACTOR.redact(paths).text == "<path> <path>/x.py <path>/id; cd <path>"


def test_a_discord_webhook_goes_with_or_without_a_version() -> None:
    for version in ("", "v10/"):
        assert_hidden(f"https://discord.com/api/{version}webhooks/§", f"{'12' * 9}/{noise(68)}")
