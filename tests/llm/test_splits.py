"""A GGUF model in several files, as the gguf package splits it."""

import gguf
import numpy as np
import pytest

import loading
from tests.llm.models import HEAD, Tiny


@pytest.fixture
def parts(tiny, tmp_path):
    tiny.save_gguf(tmp_path / "a [tiny] model.gguf", split_max_tensors=8, small_first_shard=True)
    return sorted(tmp_path.iterdir())


def test_any_part_or_their_folder_gives_the_whole_model(tiny, parts, tmp_path_factory):
    whole, vocabulary = loading.load(str(tiny.save_gguf(tmp_path_factory.mktemp("whole") / "tiny.gguf")))
    for name in (parts[0], parts[2], parts[0].parent):
        split, its_vocabulary = loading.load(str(name))
        assert (split.config, split.files) == (whole.config, parts)
        np.testing.assert_equal(
            [split.embedding, split.layers, split.head], [whole.embedding, whole.layers, whole.head]
        )
        assert its_vocabulary.encode("the cat") == vocabulary.encode("the cat")


def test_every_part_is_fetched_from_the_hub(parts, monkeypatch):
    asked = []
    monkeypatch.setattr("huggingface_hub.try_to_load_from_cache", lambda *_: None)
    monkeypatch.setattr(
        "huggingface_hub.snapshot_download", lambda _, allow_patterns: asked.extend(allow_patterns) or parts[0].parent
    )
    assert loading.load(f"some/model/{parts[1].name}")[0].files == parts
    assert asked == [each.name for each in parts]


def test_a_missing_part(error_message, parts):
    parts[2].unlink()
    assert f"{parts[2]} is missing: it is one of the model's 4 parts" in error_message(parts[0].parent)


def test_a_part_under_anothers_name(error_message, parts):
    parts[2].write_bytes(parts[1].read_bytes())
    assert f"{parts[2]}: split.no is 1, but its name says 2" in error_message(parts[0])


def test_a_part_of_another_model(error_message, tiny, parts, tmp_path_factory):
    folder = tmp_path_factory.mktemp("tied")
    tied = Tiny({name: tensor for name, tensor in tiny.tensors.items() if name != HEAD}, {})
    tied.save_gguf(folder / "a [tiny] model.gguf", split_max_tensors=8, small_first_shard=True)
    parts[3].write_bytes((folder / parts[3].name).read_bytes())
    assert "split.tensors.count is 21, but the parts hold 20" in error_message(parts[0])


def test_a_merged_file_is_whole_whatever_its_name(tiny, tmp_path):
    path = tmp_path / "tiny-00001-of-00002.gguf"
    tiny.save_gguf(path, lambda writer: writer.add_uint16(gguf.Keys.Split.LLM_KV_SPLIT_COUNT, 0))
    assert loading.load(str(path))[0].files == [path]
