"""Find secrets by their format: provider keys, JWTs, webhooks and private keys."""

import re

from memhost.redaction.rules.rule import ESCAPE, Rule, Span

_KEY_SHAPES = {
    "memhost": r"mh_[\w-]{32,}",
    "OpenAI, Anthropic and look-alikes": r"sk-[\w-]{20,}",
    "AWS": r"(?:AKIA|ASIA|ABIA|ACCA)[A-Z0-9]{16,}|ABSK[A-Za-z0-9+/]{40,}=*",
    "GitHub": r"gh[opsur]_[A-Za-z0-9]{20,}|github_pat_\w{20,}",
    "GitLab": r"gl(?:pat|dt|rt|ptt|cbt|oas|ft|imt|agent|soat)-[\w-]{16,}(?:\.[\w-]+)*",
    "Slack": r"(?:xox[a-z](?:\.xox[a-z])?|xapp)-[\w-]{10,}",
    "Google": r"AIza[\w-]{30,}|ya29\.[\w-][\w.-]{18,}[\w-]|GOCSPX-[\w-]{20,}|1//0[\w-]{30,}",
    "Stripe": r"[sr]k_(?:live|test|prod)_[A-Za-z0-9]{10,}|whsec_[A-Za-z0-9+/]{20,}=*",
    "npm": r"npm_[A-Za-z0-9]{30,}",
    "PyPI": r"pypi-(?:Ag[\w-]{20,}|[\w-]{50,})",
    "RubyGems": r"rubygems_[0-9a-f]{40,}",
    "Docker": r"dckr_[op]at_[\w-]{20,}",
    "Hugging Face": r"(?:hf|api_org)_[A-Za-z0-9]{30,}",
    "Groq, Replicate, xAI, Perplexity": r"(?:gsk_|r8_|xai-|pplx-)[A-Za-z0-9]{30,}",
    "LangSmith, Pinecone, NVIDIA, Tavily": r"(?:lsv2_|pcsk_|nvapi-|tvly-)[\w-]{30,}",
    "SendGrid": r"SG\.[\w-]{16,32}\.[\w-]{16,}",
    "Twilio, Mailgun, Databricks": r"(?:SK|key-|dapi)[0-9a-f]{32}\b",
    "DigitalOcean": r"do[opr]_v1_[0-9a-f]{40,}",
    "Shopify": r"shp(?:at|ca|pa|ss)_[0-9a-fA-F]{32,}",
    "Square": r"sq0(?:atp|csp)-[\w-]{20,}",
    "Vault": r"hv[sbr]\.[\w-]{20,}",
    "Doppler": r"dp\.(?:pt|st|sa|ct)\.[\w.-]{30,}",
    "Atlassian": r"ATATT3[\w=-]{30,}",
    "Linear, Notion, Netlify, Supabase": r"(?:lin_api|ntn|nfp|sbp)_[A-Za-z0-9]{30,}",
    "Figma, Grafana, Sentry, Supabase": r"(?:figd|glsa|glc|sntry[su]|sb_secret)_[\w+/=-]{24,}",
    "Postman, Tailscale": r"(?:PMAK|tskey)-[\w-]{24,}",
    "Telegram": r"(?:bot)?[0-9]{8,10}:AA[\w-]{30,}",
    "Discord": r"[MNO][\w-]{22,27}\.[\w-]{6,7}\.[\w-]{27,}|mfa\.[\w-]{80,}",
    "Resend": r"re_[A-Za-z0-9]{8,}_[A-Za-z0-9]{16,}|re_[A-Za-z0-9]{28,}",
    "Fireworks": r"fw_[A-Za-z0-9]{20,}",
    "Neon": r"napi_[A-Za-z0-9]{30,}|npg_[A-Za-z0-9]{12,}",
    "ElevenLabs and look-alikes": r"sk_[A-Za-z0-9]{32,}",
    "Cerebras, Anyscale, Together, Jina": r"(?:csk-|esecret_|tgp_v1_|jina_)[\w-]{30,}",
    "Vercel, Cloudflare, Render, Apify": r"(?:vc[pk]|cf[au]t|rnd|apify_api)_[A-Za-z0-9]{24,}",
    "PostHog, Buildkite, Pulumi": r"(?:phx_|bkua_|pul-)[A-Za-z0-9]{40,}",
    "Firecrawl, Mailchimp": r"fc-[0-9a-f]{32}\b|[0-9a-f]{32}-us[0-9]{1,2}\b",
    "PlanetScale, Brevo, Heroku": r"(?:pscale_(?:tkn|pw|oauth)_|x(?:key|smtp)sib-|HRKU-)[\w-]{30,}",
    "Airtable": r"pat[A-Za-z0-9]{14}\.[0-9a-f]{64}",
    "Fly.io": r"fo1_[\w-]{40,}|fm[12][ar]?_[A-Za-z0-9+/]{40,}=*",
    "1Password": r"ops_eyJ[\w+/-]{40,}=*",
    "age": r"AGE-SECRET-KEY-1[A-Z0-9]{40,}",
}
_KEY_LEAD = rf"{ESCAPE}|%[0-9A-F]{{2}}|_"
_PAST_KEY_LEAD = re.compile(_KEY_LEAD)
_HYPHENATED_WORDS = re.compile(r"sk(?:-[a-z]{1,12}){3,}")
# Code can share a short prefix or the dotted shape with a key, but it is made of words.
_IDENTIFIER = re.compile(
    r"(?:re|fw|napi|npg|sk|rnd|jina)_(?:[a-z]{2,15}+(?![a-z])_?|[A-Z][a-z]{2,15}+(?![a-z]))++\d{0,2}"
    r"|[MNO][a-z]++(?:[._]?[A-Za-z][a-z]++)++"
)
_WEBHOOK_HOSTS = (
    r"hooks\.slack\.com/(?:services|workflows|triggers)/"
    r"|discord(?:app)?\.com/api/(?:v\d+/)?webhooks/"
    r"|webhook\.office\.com/webhookb2/"
)
_WEBHOOK_HOST = re.compile(_WEBHOOK_HOSTS)


def _key(text: str, start: int, end: int) -> Span | None:
    if lead := _PAST_KEY_LEAD.match(text, start):
        start = lead.end()
    is_words = any(words.fullmatch(text, start, end) for words in (_HYPHENATED_WORDS, _IDENTIFIER))
    return None if is_words else Span(start, end)


def _webhook(text: str, start: int, end: int) -> Span | None:
    host = _WEBHOOK_HOST.match(text, start)
    return Span(host.end(), end) if host else None


_KEY_BODY = re.compile(
    # Whatever stands before the END line, unless it is another field of a JSON object...
    r'(?:(?!-----(?:BEGIN|END)|":).)*+-----END[A-Z0-9 ]*+-*+'
    # ...or, when that line was cut off, all that looks like a key, behind line numbers too.
    r"|(?:(?:\s|\\++[nrt]|[\d>|:→-]++(?=[\s\\])|\d++[:→])*+"
    r"(?:(?:[A-Za-z0-9+/=]|\\++/){16,}+|(?:Proc-Type|DEK-Info|Version|Comment):[^\n\\\"]*+))++"
    r"(?:(?:\r?\n|\\++[nr])++[ \t]*+[A-Za-z0-9+/=]++(?![^\r\n\\\".…]))?"
    r"|(?:\r?\n|\\++[nr])++[A-Za-z0-9+/=]++",
    re.DOTALL,
)


def _private_key(text: str, start: int, end: int) -> Span | None:
    body = _KEY_BODY.match(text, end)
    return Span(start, body.end()) if body else None


RULES = {
    "provider key": Rule(rf"(?:\b|{_KEY_LEAD})(?:{'|'.join(_KEY_SHAPES.values())})", _key),
    "JWT": Rule(r"eyJ[\w-]{8,}\.[\w-]*\.[\w-]+(?:\.[\w-]+)*|eyJ[\w-]{8,}\.eyJ[\w-]*"),
    "webhook": Rule(rf"(?:{_WEBHOOK_HOSTS})[\w/@-]{{8,}}", _webhook),
    "private key": Rule(
        r"-----BEGIN [A-Z0-9 ]*PRIVATE KEY(?: BLOCK)?-----|Private-Lines: \d+", _private_key
    ),
}
