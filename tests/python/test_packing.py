from kit import call, good_cases, planted, run, tensor

SIN, COS = call("sin", "sin", tensor(3)), call("cos", "cos", tensor(3))


def test_exceptions_are_traced_to_their_cases(tmp_path):
    done = run(tmp_path, [*good_cases(20), SIN, COS], planted("deaths", "picky"), "--jobs", 1)
    assert (done["sin"]["verdict"], done["sin"]["stage"]) == ("unsupported", "convert")
    assert done["cos"]["verdict"] == "error"
    assert done["cos"]["message"].count("with a long message") == 40
    assert {done[f"good_{i}"]["verdict"] for i in range(20)} == {"pass"}
    assert done["good_0"]["packed"] > 1


def test_cases_that_fail_only_together_become_a_case(tmp_path):
    backend = planted("deaths", "only_together")
    done = run(tmp_path, [SIN, *good_cases(6), COS], backend, "--jobs", 1)
    assert (done.verdicts["sin"], done.verdicts["cos"]) == ("pass", "pass")
    assert done["pack:sin+cos"]["signal"] == "SIGABRT"
    (saved,) = (tmp_path / ".opcliff/packs").iterdir()
    assert run(tmp_path, saved, backend).verdicts == {"pack:sin+cos": "crash"}


def test_damage_to_a_neighbour_does_not_let_its_cause_pass(tmp_path):
    done = run(
        tmp_path, [*good_cases(5), COS], planted("deaths", "damages_first_output"), "--jobs", 1
    )
    assert done.verdicts == {"cos": "wrong"} | {f"good_{i}": "pass" for i in range(5)}


def test_an_error_that_lists_its_outputs_leaves_the_rest_in_one_pack(tmp_path):
    cases = [case for i, good in enumerate(good_cases(8)) for case in (good, SIN | {"id": f"s{i}"})]
    done = run(tmp_path, cases, planted("deaths", "lists_its_outputs"), "--jobs", 1)
    assert {(r["verdict"], r["packed"]) for r in done.results} == {("pass", 8), ("unsupported", 1)}


def test_a_case_of_constants_runs_alone(tmp_path):
    cases = [*good_cases(3), call("folded", "sin", tensor(3, constant=True))]
    done = run(tmp_path, cases, planted("deaths"), "--jobs", 1)
    assert (done["good_0"]["packed"], done["folded"]["packed"]) == (3, 1)
