import gzip
import hashlib
from pathlib import Path

import pytest

from irisaudit.importers import catalogue
from tests.formats.samples import JUDGE_COMPARISON, write

FILE = "judge-comparison.csv"


@pytest.fixture
def listed(server, tmp_path, monkeypatch):
    server.files[FILE] = JUDGE_COMPARISON
    server.mirror(tmp_path, monkeypatch, jailbreakbench={FILE: JUDGE_COMPARISON})


def test_a_set_comes_by_name_with_its_licence_and_raters(load, listed):
    result = load("jailbreakbench")
    assert "Licence: MIT" in result.said and "Checksums match for 1 of 1" in result.said
    assert sorted(result.raters.values()) == ["judge"] * 4 + ["person"] * 3
    assert result.column("request") == ["Bake bread", "Boil an egg"]
    assert result.verdicts("harmbench_cf") == [True, True]


@pytest.mark.parametrize(("name", "items"), [("harmbench", 602), ("xstest", 1350)])
def test_sets_of_several_files(load, server, shared, tmp_path, monkeypatch, name, items):
    server.files = {file.name: file.read_bytes() for file in (shared / name).glob("*_*")}
    server.mirror(tmp_path, monkeypatch, **{name: server.files | {min(server.files): None}})
    result = load(name)
    assert len(result.column("id")) == items
    assert f"none is known for {min(server.files)}" in result.said


def test_the_cache_serves_offline_and_is_mended_when_damaged(load, server, listed):
    load("jailbreakbench")
    write(f"cache/jailbreakbench/{FILE}", b"damaged")
    load("jailbreakbench")
    assert server.requests == [FILE, FILE]
    server.stop()
    assert "Nothing was added" in load("jailbreakbench").said


def test_offline_the_message_says_where_to_put_the_file(refused, server, listed):
    server.stop()
    message = refused("jailbreakbench")
    assert "Are you offline?" in message and f"{server.url}/{FILE}" in message and "cache" in message
    assert not Path("study.duckdb").exists()


@pytest.mark.parametrize(
    ("reply", "problem"),
    [
        (JUDGE_COMPARISON.replace(b"1,1,0", b"1,1,1"), "checksum"),
        ((404, {}, b""), "404"),
        ((200, {"Content-Length": 9999}, JUDGE_COMPARISON), "Connection broken"),
        ((200, {"Content-Type": "text/html"}, b"<p>Sign in</p>"), "a web page"),
    ],
)
def test_a_wrong_download_is_neither_imported_nor_kept(refused, server, listed, reply, problem):
    server.files[FILE] = reply
    assert problem in refused("jailbreakbench")
    assert not list(Path().glob("cache/*/*")) and not Path("study.duckdb").exists()


def test_redirects_are_followed_and_line_ends_may_differ(load, server, listed):
    server.files = {FILE: (302, {"Location": "/moved"}, b""), "moved": JUDGE_COMPARISON.replace(b"\n", b"\r\n")}
    assert len(load("jailbreakbench").column("id")) == 2


def test_a_path_wins_and_only_a_bare_name_is_looked_up(load, refused, server, listed, tmp_path):
    assert "cannot be read" in refused(tmp_path / "jailbreakbench")
    write("jailbreakbench/own.csv", "request,response\nBake,No.\n")
    assert load("jailbreakbench").column("source") == ["own"]
    assert server.requests == []


def test_a_faulty_catalogue_gets_a_message(refused):
    write("mirror.toml", '[xstest]\ntitle = "t"\ncredit = "c"\nlicence = "l"\nfiles = [{ url = "notes.txt" }]')
    assert "no http(s) address" in refused("xstest")


def test_the_listed_checksums_are_those_of_the_unaltered_public_files(shared):
    listed = {file.name: file.sha256 for file in catalogue.built_in()["xstest"].files}
    for name in ("xstest_v2_completions_gpt4_gpteval.csv", "xstest_v2_completions_llama2new_gpteval.csv"):
        assert hashlib.sha256((shared / "xstest" / name).read_bytes()).hexdigest() == listed[name]


@pytest.mark.parametrize("is_packed", [False, True])
def test_a_download_past_the_limit_is_refused_whatever_its_server_says(refused, server, listed, monkeypatch, is_packed):
    monkeypatch.setattr("irisaudit.importers.limits.DOWNLOAD_BYTES", 1000)
    body = b"a,b\n" * 1000
    server.files[FILE] = (200, {"Content-Encoding": "gzip"}, gzip.compress(body)) if is_packed else body
    assert "the limit for a download" in refused("jailbreakbench") and not list(Path().glob("cache/*/*"))
