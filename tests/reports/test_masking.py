import pytest

from quiesce.reports.masking import mask


@pytest.mark.parametrize(
    ("text", "masked"),
    [
        ("Authorization: Bearer abc.DEF-1 sent", "Authorization: Bearer [masked] sent"),
        ("authorization=Basic dXNlcjpwdw==", "authorization=Basic [masked]"),
        ('{"authorization":"Bearer abc","n":1}', '{"authorization":"[masked]","n":1}'),
        (r'"{\"leaseToken\":\"s3 cret\"}"', r'"{\"leaseToken\":\"[masked]\"}"'),
        ("sent Bearer hunter", "sent Bearer [masked]"),
        ("GET /x?access_token=abc&y=1", "GET /x?access_token=[masked]&y=1"),
        ("OPENAI_API_KEY=abc run", "OPENAI_API_KEY=[masked] run"),
        ("serve --token abc --port 1", "serve --token [masked] --port 1"),
        ("password: 'two words'", "password: '[masked]'"),
        ("Cookie: a=1; b=2", "Cookie: [masked]"),
        ("mysql://app:pw@db/x", "mysql://app:[masked]@db/x"),
        ("got eyJhbGciOi.eyJzdWIiOi.c2ln here", "got [masked] here"),
        (f"ghp_{'a' * 36} and sk-{'b' * 20}", "[masked] and [masked]"),
        ("at /home/kim/app/x.ts:3", "at ~/app/x.ts:3"),
        ("file:///Users/kim/x (/root/rig/wt) /root", "file://~/x (~/rig/wt) ~"),
        (r"C:\Users\Kim Lee\x and C:\\Users\\kim\\y", r"~\x and ~\\y"),
        (r'"a\n/home/kim/x \/home\/kim\/y"', r'"a\n~/x ~\/y"'),
    ],
)
def test_secrets_and_homes_are_hidden(text, masked):
    assert mask(text) == masked
    assert mask(masked) == masked


@pytest.mark.parametrize(
    "text",
    [
        "--require-auth enabled (bearer token mandatory on every route)",
        "POST /tool-sessions/5f1c2d3e-0000-4000-8000-123456789abc:release 409 runtime_session_busy",
        '{"token": null, "tokens": 12}',
        "/srv/home/kim and /rootless and http://127.0.0.1:8080/root-cause",
    ],
)
def test_ordinary_text_stays(text):
    assert mask(text) == text
