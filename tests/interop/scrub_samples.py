"""Text for measuring the scrubber: Faker's values in sentences, and the docs of our dependencies.

Each source has a tuning half, whose misses may be read when changing the scrubber, and a held-out
half, whose figures are reported. The sentence frames and credential shapes are model-written.
"""

import base64
import json
import logging
import re
import string
import subprocess
import warnings
import zlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path
from typing import Literal

from faker import Faker
from faker.config import AVAILABLE_LOCALES

ROOT = Path(__file__).resolve().parents[2]

Half = Literal["tuning", "held-out"]
SEEDS: dict[Half, int] = {"tuning": 1, "held-out": 2}
PER_LOCALE = 24

# Frames alternate between the halves: the first of each list is for tuning.
NO_CUE = [
    "Here is what they sent: {}",
    "The form had {} in it, so the import stopped.",
    "I found {} in the export, is that a problem?",
    "Should I keep {} in the notes?",
    '{{"note": "{}"}}',
    "She wrote back with {}.",
]
CUES = {
    "phone": [
        "Call me at {} tomorrow.",
        "You can reach the customer on {} after lunch.",
        "Her phone number is {}.",
        "Tel: {}",
        '{{"phone": "{}"}}',
        "The user's mobile is {}, but the SMS never arrives.",
        "Meine Telefonnummer lautet {}.",
        "Mi teléfono es {}, gracias.",
        "{} is my cell number",
        "contact_phone={}",
    ],
    "card": [
        "My credit card is {}.",
        "The charge on card {} was declined.",
        "card_number={}",
        "He paid with his Visa, {}, last week.",
    ],
    "account": [
        "Send it to bank account {} by Friday.",
        "The refund goes to account number {}.",
        "account_no: {}",
        "Kontonummer {} bitte prüfen.",
    ],
    "national_id": [
        "My national ID is {}.",
        "The applicant's identity number is {}, please check it.",
        "ssn={}",
        "Tax ID: {}",
        "The passport number on file is {}",
        "Her social security number, {}, was in the log.",
        "Mi DNI es {}.",
        '{{"national_id": "{}"}}',
    ],
    "password": [
        "DB_PASSWORD={}",
        "export SMTP_PASSWORD='{}'",
        "the password is {} if you need it",
        "I set the admin password to {} yesterday",
        '{{"password": "{}"}}',
        "database:\n  password: {}\n  port: 5432",
        "run it with --password {} and retry",
        'Server=db;User Id=sa;Password="{}";Encrypt=true',
    ],
    "token": [
        "Authorization: Bearer {}",
        "curl -H 'X-Api-Key: {}' localhost",
        "api_key = '{}'",
        "My access token is {}, why is it refused?",
        "CLIENT_SECRET={}",
        '{{"refreshToken": "{}"}}',
    ],
    "url_secret": [
        "postgres://app:{}@db.internal:5432/main",
        "It fails with amqps://worker:{}@mq.example.com/jobs again.",
        "https://api.example.com/v1/items?limit=5&access_token={}",
        "GET /export?api_key={}&format=csv",
        "https://files.example.com/a.zip?Expires=1700000000&Signature={}",
        "https://example.blob.core.windows.net/c/b?sv=2022-11-02&sig={}",
        "https://hooks.slack.com/services/T0001/B0002/{}",
        "Post to https://discord.com/api/webhooks/1234/{} on failure.",
    ],
    "home_path": [
        "open /home/{}/app/config.toml failed",
        "See /Users/{}/Library/Logs for more.",
        "C:\\Users\\{}\\AppData\\Local",
        '{{"cwd": "C:\\\\Users\\\\{}\\\\source"}}',
        "cd ~{}/src",
        "HOME=/home/{}",
    ],
}

ID_METHODS = (
    "ssn aadhaar_id birth_number cie cpf cuil curp dni ein itin kvnr nie nif nuip nuss pan "
    "person_rut police_id rfc rg rvnr sss umid vat_id"
)
TOKEN_SHAPES = [
    ("gh", "p_", 36),
    ("github", "_pat_", 82),
    ("gl", "pat-", 20),
    ("s", "k-proj-", 48),
    ("s", "k_live_", 24),
    ("xo", "xb-1234567890-", 24),
    ("AI", "za", 35),
    ("h", "f_", 34),
    ("np", "m_", 36),
]


@dataclass(frozen=True)
class Sample:
    kind: str
    row: str
    source: str
    before: str
    value: str
    after: str

    @property
    def text(self) -> str:
        return self.before + self.value + self.after


def samples(half: Half) -> list[Sample]:
    logging.getLogger("faker").setLevel(logging.ERROR)
    found: list[Sample] = []
    for locale in sorted(AVAILABLE_LOCALES):
        with warnings.catch_warnings(action="ignore"):
            fake = Faker(locale)
        fake.seed_instance(f"{SEEDS[half]} {locale}")
        for kind, row, frames, make in _rows(fake, locale):
            for _ in range(PER_LOCALE):
                frame = fake.random.choice(frames[half == "held-out" :: 2])
                before, after = frame.format("\0").split("\0")
                found.append(Sample(kind, row, locale, before, str(make()), after))
    return found


def _rows(fake: Faker, locale: str) -> Iterator[tuple[str, str, list[str], Callable[[], object]]]:
    """A locale counts for a kind only if it has its own provider, or most would be American."""

    def has(provider: str) -> bool:
        return find_spec(f"faker.providers.{provider}.{locale}") is not None

    def any_of(names: str) -> Callable[[], object]:
        methods = [getattr(fake, name) for name in names.split() if hasattr(fake, name)]
        return lambda: fake.random.choice(methods)()

    def grouped(number: str) -> str:
        joint: str = fake.random.choice(["", " ", "-"])
        return joint.join(re.findall(".{1,4}", number))

    def random_text(length: int) -> str:
        return "".join(fake.random.choices(string.ascii_letters + string.digits, k=length))

    def issued_token() -> str:
        if fake.random.random() < 0.1:
            parts = [json.dumps({"alg": "HS256"}), json.dumps({"sub": fake.uuid4()}), "s" * 32]
            return ".".join(base64.urlsafe_b64encode(p.encode()).decode().strip("=") for p in parts)
        first, second, length = fake.random.choice(TOKEN_SHAPES)
        return str(first + second + random_text(length))

    def opaque_token() -> str:
        return str(fake.random.choice([fake.sha1(), fake.uuid4(), random_text(32)]))

    def password() -> str:
        return fake.password(fake.random.randint(8, 20), special_chars=fake.boolean())

    def card() -> str:
        return grouped(fake.credit_card_number())

    both: list[tuple[str, str, Callable[[], object]]] = [("card", "card", card)]
    if has("phone_number"):
        both.append(("phone", "phone", any_of("phone_number mobile_number landline_number")))
    if has("ssn"):
        both.append(("national_id", "national id", any_of(ID_METHODS)))
    for kind, row, make in both:
        yield kind, f"{row}, with a cue", CUES[kind], make
        yield kind, f"{row}, no cue", NO_CUE, make
    if has("passport"):
        yield "national_id", "passport, with a cue", CUES["national_id"], fake.passport_number
    if has("bank"):
        if all(_is_iban(fake.iban()) for _ in range(5)):
            yield "account", "IBAN, no cue", NO_CUE, lambda: grouped(fake.iban())
        yield "account", "account, with a cue", CUES["account"], any_of("bban iban aba")
    yield "email", "e-mail, no cue", NO_CUE, any_of("email free_email company_email")
    yield "ip_address", "IP address, no cue", NO_CUE, any_of("ipv4_public ipv4_private ipv6")
    yield "credential", "issued token, no cue", NO_CUE, issued_token
    yield "credential", "opaque token, with a cue", CUES["token"], opaque_token
    yield "credential", "password, with a cue", CUES["password"], password
    yield "url_secret", "secret in a URL", CUES["url_secret"], opaque_token
    yield "home_path", "home path", CUES["home_path"], fake.user_name


def _is_iban(number: str) -> bool:
    """For some countries without IBANs, Faker makes up numbers that break ISO 13616."""
    digits = "".join(str(int(character, 36)) for character in number[4:] + number[:4])
    return len(number) >= 15 and int(digits) % 97 == 1


def documentation(half: Half) -> tuple[list[str], list[str]]:
    """The distinct sentences, and lines of example code, in the docs of half our dependencies."""
    command = ["cargo", "metadata", "--format-version=1", "--filter-platform=host-tuple"]
    metadata = json.loads(subprocess.check_output(command, cwd=ROOT))
    sentences: set[str] = set()
    code: set[str] = set()
    for package in metadata["packages"]:
        if package["source"] and zlib.crc32(package["name"].encode()) % 2 == (half == "held-out"):
            for page in _pages(Path(package["manifest_path"]).parent):
                for number, part in enumerate(page.split("```")):
                    if number % 2:
                        code.update(line.strip() for line in part.splitlines() if len(line) > 20)
                    else:
                        sentences.update(_sentences(part))
    return sorted(sentences), sorted(code)


def _pages(crate: Path) -> Iterator[str]:
    for path in crate.glob("*.md"):
        yield path.read_text(errors="replace")
    for path in crate.glob("src/**/*.rs"):
        source = path.read_text(errors="replace")
        for comment in re.findall(r"(?m)(?:^[ \t]*//[/!].*\n)+", source):
            yield re.sub(r"(?m)^[ \t]*//[/!] ?", "", comment)


def _sentences(prose: str) -> Iterator[str]:
    for paragraph in re.split(r"\n\s*\n|\n\s*[-*] ", prose):
        for sentence in re.split(r"(?<=[.!?]) (?=[A-Z])", " ".join(paragraph.split())):
            if 5 <= len(sentence.split()) <= 80:
                yield sentence
