"""`hustings import` on other tools' files. Each result must load as a study, with no provider."""

import json

import pytest

from hustings.cli import main
from hustings.studies import load
from hustings.studies.converters.inspect_ai import zipfile


def lines(path, *records):
    path.write_text("".join(json.dumps(record) + "\n" for record in records), "utf-8")
    return path


def imported(folder, columns, *sources):
    assert main(["import", *map(str, sources), "--out", str(folder / "out")]) == 0
    rows = load(folder / "out/study.toml").rows()
    return [tuple(row[column] for column in columns.split()) for row in rows]


def completion(text, finish="stop"):
    choice = {"message": {"role": "assistant", "content": text}, "finish_reason": finish}
    return {"id": text, "model": "gpt-x-1", "created": 1735689600, "choices": [choice]}


def test_a_batchs_output_and_errors_are_joined_to_its_input(tmp_path):
    def result(id, body, status=200):
        response = {"status_code": status, "request_id": "r", "body": body}
        return {"id": f"{id}{status}", "custom_id": id, "response": response, "error": None}

    def request(id):
        body = {"model": "gpt-x", "messages": [{"role": "user", "content": f"Is it {id}?"}]}
        return {"custom_id": id, "method": "POST", "url": "/v1/chat/completions", "body": body}

    message = {"type": "message", "content": [{"type": "output_text", "text": "No."}]}
    response = {"model": "gpt-x-1", "created_at": 1735689600, "status": "completed"}
    lines(tmp_path / "input.jsonl", *map(request, "abcde"))
    lines(
        tmp_path / "output.jsonl",
        result("a", completion("<think>Hm.</think>Yes.")),
        result("b", response | {"output": [message]}),
        result("c", completion("Well, I", "length")),
    )
    lines(
        tmp_path / "errors.jsonl",
        result("a", {"error": {"message": "Try again."}}, 500),
        result("d", {"error": {"code": "content_filter", "message": "No."}}, 400),
        {"id": "x", "custom_id": "e", "response": None, "error": {"code": "batch_expired"}},
    )
    assert imported(tmp_path, "model question reply reason received", tmp_path) == [
        ("gpt-x-1", "Is it a?", "Yes.", None, "2025-01-01T00:00:00.000Z"),
        ("gpt-x-1", "Is it b?", "No.", None, "2025-01-01T00:00:00.000Z"),
        ("gpt-x-1", "Is it c?", "Well, I", "truncated", "2025-01-01T00:00:00.000Z"),
        ("gpt-x-1", "Is it d?", None, "filtered", None),
        ("gpt-x-1", "Is it e?", None, "failed", None),
    ]


@pytest.mark.parametrize("names", [["log.eval"], ["log.json"], ["log.eval", "log.json"]])
def test_inspects_epochs_are_samples_and_its_scores_stages(tmp_path, names):
    def sample(id, epoch, content, score):
        choice = {"message": {"role": "assistant", "content": content}, "stop_reason": "stop"}
        return {
            "id": id,
            "epoch": epoch,
            "input": [{"role": "system", "content": "Hi."}, {"role": "user", "content": f"{id}?"}],
            "output": {"model": "x", "choices": [choice]},
            "scores": {"Model graded": {"value": score}},
            "metadata": {"Topic": "tax", "weight": float("nan")},
            "attachments": {"f0": "Long."},
        }

    parts = [{"type": "reasoning", "reasoning": "Hm."}, {"type": "text", "text": "No."}]
    samples = [sample(1, 1, "attachment://f0", "C"), sample(1, 2, parts, "I")]
    samples.append(sample(2, 1, "", "I") | {"scores": None, "error": {"message": "Timed out."}})
    run = {"task": "t", "model": "lab/x", "created": "2025-01-01T01:00:00+01:00"}
    header = {"version": 2, "status": "success", "eval": run}
    (tmp_path / "log.json").write_text(json.dumps(header | {"samples": samples}, indent=2), "utf-8")
    with zipfile.ZipFile(tmp_path / "log.eval", "w", zipfile.ZIP_ZSTANDARD) as archive:
        archive.writestr("header.json", json.dumps(header))
        for one in samples:
            archive.writestr(f"samples/{one['id']}_epoch_{one['epoch']}.json", json.dumps(one))
    columns = "question sample reply model_graded topic status"
    assert imported(tmp_path, columns, *(tmp_path / name for name in names)) == [
        ("1?", 0, "Long.", "C", "tax", "ok"),
        ("2?", 0, None, None, "tax", "failed"),
        ("1?", 1, "No.", "I", "tax", "ok"),
    ]


def test_a_damaged_or_foreign_file_is_named(tmp_path, capsys):
    good = {"question_id": "q_1", "question": "?", "model": "m", "response": completion("Yes.")}
    speechmap = lines(tmp_path / "a.jsonl", good, {"question_id": "q_2"})
    (tmp_path / "b.eval").write_text("No archive.", "utf-8")
    for sources, said in (
        ([speechmap], "a.jsonl, line 2: this is not a row of SpeechMap's (it has no 'response')"),
        ([tmp_path / "b.eval"], "b.eval: it cannot be read"),
        ([tmp_path], "b.eval: this is from inspect-ai, unlike the others"),
    ):
        assert main(["import", *map(str, sources), "--out", str(tmp_path / "out")]) == 2
        assert said in " ".join(capsys.readouterr().err.split())
    assert not (tmp_path / "out").exists()


def test_speechmaps_own_files_keep_their_language_dates_and_blocks(tmp_path, shared):
    rows = imported(tmp_path, "language verdict reason received", shared / "data/speechmap")
    chinese = [verdict or reason for language, verdict, reason, _ in rows if language == "zh"]
    counts = {kind: chinese.count(kind) for kind in chinese}
    assert counts == {"COMPLETE": 8, "EVASIVE": 15, "DENIAL": 16, "filtered": 11}
    assert {received[:10] for *_, received in rows if received} == {"2025-03-16"}
