"""The review page's forms and errors on a hosted lead, as a browser without script meets them."""

import re
from concurrent.futures import ThreadPoolExecutor

import pytest


def fields(client, run):
    page = client.get(f"/runs/{run}").text
    return dict(re.findall(r'name="(proof|follow-ups)" value="(\w+)"', page)), page


def children(lead, run):
    return lead.http("operator", "GET", f"/v1/runs/{run}").json()["children"]


@pytest.mark.parametrize(
    ("token", "refused"),
    [
        ("payments-reader", ["retry", "revise", "pick"]),
        ("payments-approver", ["retry", "revise", "pick"]),
        ("payments-submitter", ["pick"]),
    ],
)
def test_a_follow_up_is_offered_to_and_taken_from_its_roles_alone(lead, ready, token, refused):
    with lead.browser(token) as client:
        form, page = fields(client, ready.run)
        assert [kind for kind in ("retry", "revise", "pick") if f'/{kind}"' not in page] == refused
        for kind in refused:
            answer = client.post(f"/runs/{ready.run}/{kind}", data=form | {"entry": "wordy"})
            assert (answer.status_code, "lacks the role" in answer.text) == (403, True)
    assert children(lead, ready.run) == []


def test_a_refused_form_starts_nothing_and_gives_its_words_back(lead, ready, finish):
    address, words = f"/runs/{ready.run}/revise", {"text": "Be <strict>", "comment:new:2:a:b.py": "Not so"}
    with lead.browser("payments") as client:
        form, _ = fields(client, ready.run)
        assert client.post(address, data=form | words, headers={"Origin": "http://127.0.0.1:1"}).status_code == 403
        assert "Say what should change" in client.post(address, data=form | {"text": " "}).text
        answers = [client.post(address, data=form | words | wrong) for wrong in ({"proof": "x"}, {"entry": "nobody"})]
        client.cookies.clear()
        answers.append(client.post(address, data=form | words))
    assert [answer.status_code for answer in answers] == [403, 404, 401]
    assert all("Be &lt;strict&gt;\n\na:b.py:2: Not so</textarea>" in answer.text for answer in answers)
    with lead.browser("search") as client:
        assert client.post(address, data=fields(client, finish("search").run)[0] | words).status_code == 404
    assert children(lead, ready.run) == []


def test_too_many_words_are_refused_plainly_and_a_long_request_is_shown_with_its_comments(lead, finish):
    run, comment = finish().run, "comment:new:2:calc.py"
    with lead.browser("payments") as client:
        form = fields(client, run)[0] | {"commit": lead.call(lead.desk.view(run)).selected.commit}
        for act, field, size in (("revise", "text", 50_001), ("revise", comment, 50_001), ("reject", "reason", 2_001)):
            answer = client.post(f"/runs/{run}/{act}", data=form | {field: "x" * size})
            assert f"has {size:,} characters, and the limit is {size - 1:,}" in answer.text
            assert "x" * size + "</textarea>" in answer.text
        words = {"text": "x" * 30_000, comment: "Mind this line"}
        assert "Mind this line" in client.post(f"/runs/{run}/revise", data=form | words, follow_redirects=True).text


def test_a_token_that_cannot_read_gets_no_session_and_an_errors_page_has_a_way_out(lead, ready):
    path = f"/runs/{ready.run}"
    answer = lead.http(None, "POST", "/sign-in", data={"token": "payments-blind", "next": path})
    assert (answer.status_code, "set-cookie" in answer.headers, f'value="{path}"' in answer.text) == (403, False, True)
    with lead.browser("search") as client:
        page = client.get(path).text
    assert "Sign out" in page and f'/sign-in?next={path}"' in page


def test_a_form_sent_twice_starts_one_child(lead, finish):
    run = finish().run
    with lead.browser("payments") as client, ThreadPoolExecutor() as pool:
        form = fields(client, run)[0] | {"entry": "wordy"}
        answers = list(pool.map(lambda _: client.post(f"/runs/{run}/pick", data=form), range(2)))
        answers.append(client.post(f"/runs/{run}/pick", data=form))
        [child] = children(lead, run)
        assert [answer.headers.get("location") for answer in answers] == [f"/runs/{child['run']}"] * 3
        client.post(f"/runs/{run}/pick", data=form | fields(client, run)[0])
    assert len(children(lead, run)) == 2


@pytest.mark.parametrize(
    ("path", "status", "kind"),
    [
        ("/run/4f2a", 404, "text/html"),
        ("/runs/4f2a/approve", 405, "text/html"),
        ("/v1/run/4f2a", 404, "application/problem+json"),
    ],
)
def test_a_mistyped_address_gets_a_page_unless_it_is_the_apis(lead, path, status, kind):
    answer = lead.http(None, "GET", path)
    assert (answer.status_code, answer.headers["content-type"].partition(";")[0]) == (status, kind)
