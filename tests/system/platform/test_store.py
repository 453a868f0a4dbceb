"""What every store must do, shown on a folder and on a real MinIO."""

import io
import random
import secrets
from concurrent.futures import ThreadPoolExecutor

import pytest

from fusion_contracts.errors import Broken, CorruptArtifact, MissingArtifact
from fusion_contracts.names import digest_of
from fusion_runtime.store.folder import FolderStore
from fusion_runtime.store.s3 import S3Store, client_for
from support.servers import s3_as

ABSENT = digest_of(b"never stored")


@pytest.fixture(params=["folder", "s3"])
def both(request, tmp_path):
    """A store, and a way to change a tree's bytes behind its back."""
    if request.param == "folder":
        store = FolderStore(tmp_path / "store")
        return store, lambda digest, data: store.path("trees", digest.replace(":", "/")).write_bytes(data)
    endpoint = s3_as(request.getfixturevalue("servers"), "lead")

    def spoil(digest, data):
        client_for(endpoint).put_object("fusion-trees", digest.replace(":", "/"), io.BytesIO(data), len(data))

    return S3Store(endpoint), spoil


@pytest.fixture
def store(both):
    return both[0]


@pytest.fixture
def folder():
    return secrets.token_hex(6) + "/"


@pytest.mark.parametrize("data", [b"", bytes(range(256))], ids=["empty", "every byte"])
def test_an_artifact_is_named_by_its_digest_and_comes_back_whole(store, data):
    assert store.put("packets", data) == store.put("packets", data) == digest_of(data)
    assert store.has("packets", digest_of(data))
    assert store.get("packets", digest_of(data)) == data


def test_a_file_larger_than_one_part_travels_whole(store, tmp_path):
    data = random.Random(1).randbytes(17 << 20)
    (tmp_path / "in").write_bytes(data)
    assert store.put_file("trees", tmp_path / "in") == digest_of(data)
    store.get_file("trees", digest_of(data), tmp_path / "new" / "out")
    assert (tmp_path / "new" / "out").read_bytes() == data


def test_an_artifact_is_only_in_its_own_bucket(store):
    digest = store.put("hidden", secrets.token_bytes())
    assert not store.has("trees", digest)
    with pytest.raises(MissingArtifact, match=f"{digest} is missing from the `trees` bucket"):
        store.get("trees", digest)


@pytest.mark.parametrize("digest", [ABSENT, "sha256:../../hidden/x", "sha256:", ABSENT + "\n", ""])
def test_what_was_never_stored_is_missing(store, tmp_path, digest):
    with pytest.raises(MissingArtifact):
        store.get("trees", digest)
    with pytest.raises(MissingArtifact):
        store.get_file("trees", digest, tmp_path / "out" / "file")
    assert not list((tmp_path / "out").iterdir())


@pytest.mark.parametrize("spoilt", [b"", b"a tre", b"a trie"])
def test_every_read_finds_corruption_and_a_new_put_repairs_it(both, tmp_path, spoilt):
    store, spoil = both
    digest = store.put("trees", b"a tree")
    spoil(digest, spoilt)
    with pytest.raises(CorruptArtifact, match=f"{digest} in the `trees` bucket is corrupt"):
        store.get("trees", digest)
    with pytest.raises(CorruptArtifact):
        store.get_file("trees", digest, tmp_path / "out" / "file")
    assert not list((tmp_path / "out").iterdir())
    assert store.get("trees", store.put("trees", b"a tree")) == b"a tree"


def test_removing_says_how_much_it_freed(store):
    digest = store.put("trees", secrets.token_bytes(100))
    assert [store.remove("trees", digest), store.remove("trees", digest)] == [100, 0]
    assert not store.has("trees", digest)


def test_a_reader_never_sees_part_of_a_rival_write(store):
    data = secrets.token_bytes(1 << 20)
    with ThreadPoolExecutor(6) as threads:
        assert set(threads.map(lambda _: store.get("trees", store.put("trees", data)), range(12))) == {data}


def test_a_note_is_replaced_and_removed_by_its_key(store, folder):
    key = folder + "note"
    assert store.read_note("records", key) is None
    for data in (b"first", b"", b"last"):
        store.write_note("records", key, data)
        assert store.read_note("records", key) == data
    store.remove_note("records", key)
    store.remove_note("records", key)
    assert store.read_note("records", key) is None


@pytest.mark.parametrize(
    ("prefix", "after", "limit", "names"),
    [
        ("", None, None, ["B", "a", "a-1", "ab", "c"]),
        ("a", None, None, ["a", "a-1", "ab"]),
        ("", None, 2, ["B", "a"]),
        ("", "a", 2, ["a-1", "ab"]),
        ("", "aa", None, ["ab", "c"]),
        ("a", "B", None, ["a", "a-1", "ab"]),
        ("a", "b", None, []),
        ("deeper/", None, None, ["deeper/d"]),
        ("none/", None, None, []),
    ],
)
def test_notes_are_listed_in_order_a_page_at_a_time(store, folder, prefix, after, limit, names):
    for name in ("c", "ab", "a", "deeper/d", "a-1", "B"):
        store.write_note("records", folder + name, b"")
    found = store.note_keys("records", folder + prefix, after=folder + after if after else "", limit=limit)
    assert found == [folder + name for name in names]


@pytest.mark.parametrize("key", ["", "../x", "a/../b", "/a", "a//b", "a b", ABSENT.replace(":", "/")])
def test_a_key_that_could_leave_its_place_is_refused(store, key):
    with pytest.raises(Broken, match="cannot name a note"):
        store.write_note("records", key, b"")
