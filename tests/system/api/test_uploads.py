import errno
import tempfile

import msgspec
import pytest
from msgspec import structs

from fusion_contracts import limits
from fusion_contracts.api.http import TooLarge
from fusion_contracts.api.requests import GivenEntry
from fusion_contracts.artifacts.trees import Private
from fusion_contracts.names import digest_of


def put(lead, token, data, bucket="trees", named=None):
    return lead.http(token, "PUT", f"/v1/uploads/{bucket}/{named or digest_of(data)}", content=data)


def found(lead, token, data, bucket="trees"):
    return lead.remote(token, lambda client: client.has_upload(bucket, digest_of(data)))


def test_an_upload_is_stored_under_its_digest_in_its_bucket(lead):
    data = bytes(range(256)) * 4096  # the limit exactly
    assert not found(lead, "payments", data)
    assert put(lead, "payments", data).json() == {"digest": digest_of(data), "bytes": limits.MIB}
    assert lead.store.get("trees", digest_of(data)) == data
    assert (found(lead, "payments", data), found(lead, "payments", data, "hidden")) == (True, False)
    lead.store.remove("trees", digest_of(data))
    assert not found(lead, "payments", data)


@pytest.mark.parametrize("bucket", ["verdicts", "records", "evidence"])
def test_only_trees_and_hidden_tests_can_be_uploaded(lead, bucket):
    assert put(lead, "operator", b"{}", bucket).status_code == 400
    assert not lead.store.has(bucket, digest_of(b"{}"))


def test_a_body_that_does_not_match_its_digest_is_neither_stored_nor_credited(lead):
    theirs, sent = b"what another project holds", b"a guess"
    put(lead, "payments", theirs)
    answer = put(lead, "search", sent, named=digest_of(theirs))
    assert (answer.status_code, digest_of(sent) in answer.json()["detail"]) == (400, True)
    assert not lead.store.has("trees", digest_of(sent))
    assert not found(lead, "search", theirs)


def test_an_upload_over_the_limit_is_refused_with_or_without_a_length(lead, tmp_path, monkeypatch):
    (spool := tmp_path / "spool").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(spool))
    data = b"x" * (20 * limits.MIB)
    (tmp_path / "big").write_bytes(data)
    with pytest.raises(TooLarge, match=r"1 MiB.*server\.upload_mb"):
        lead.remote("payments", lambda client: client.upload("trees", tmp_path / "big"))
    assert put(lead, "payments", iter([data]), named=digest_of(data)).status_code == 413
    assert not lead.store.has("trees", digest_of(data))
    assert list(spool.iterdir()) == []


def test_a_full_disk_is_named(lead, monkeypatch):
    def full(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(lead.store, "put_file", full)
    answer = put(lead, "payments", b"one more")
    assert (answer.status_code, "No space left" in answer.json()["detail"]) == (500, True)


def test_a_project_cannot_tell_what_another_has_uploaded(lead):
    data = b"a private base"
    first = put(lead, "payments", data)
    seen = {token: found(lead, token, data) for token in ("payments-submitter", "search", "both")}
    assert seen == {"payments-submitter": True, "search": False, "both": False}
    again = put(lead, "search", data)
    assert (again.status_code, again.content) == (first.status_code, first.content)


@pytest.mark.parametrize("field", ["pack", "extras", "hidden", "given", "private"])
def test_knowing_another_projects_digest_does_not_let_a_run_use_it(lead, waiting, field):
    data = f"the {field} of payments".encode()
    digest = digest_of(data)
    changes = {"hidden": {"hidden": digest}, "given": {"given": [GivenEntry("p", digest)]}}.get(field)
    value = Private(digest) if field == "private" else digest
    body = msgspec.json.encode(
        structs.replace(waiting, **changes or {"base": structs.replace(waiting.base, **{field: value})})
    )
    absent = lead.http("search", "POST", "/v1/runs", content=body)
    put(lead, "payments", data, "hidden" if field == "hidden" else "trees")
    foreign = lead.http("search", "POST", "/v1/runs", content=body)
    assert (foreign.status_code, foreign.content) == (400, absent.content)
    assert lead.http("payments", "POST", "/v1/runs", content=body).status_code == 201


def test_no_route_hands_out_a_runs_private_files(lead, prepared):
    archive = put(lead, "payments", b'{"salt": "private"}').json()["digest"]
    request = structs.replace(prepared.request, base=structs.replace(prepared.request.base, private=Private(archive)))

    async def tournament(client):
        return [view async for view in client.follow((await client.submit(request, by="ignored")).run)][-1]

    run = f"/v1/runs/{lead.remote('payments', tournament).run}"
    assert lead.http("payments", "GET", f"{run}/trees").json()["base"]["private"] is None
    assert lead.http("payments", "GET", f"{run}/packs/{request.base.pack}").status_code == 200
    assert lead.http("payments", "GET", f"{run}/packs/{archive}").status_code == 404
